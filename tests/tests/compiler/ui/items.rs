use hetdsl::offload;

#[offload]
#[derive(Clone, Copy)]
enum Shape {
    Dot,
    Disc(f32),
}

#[offload]
#[derive(Clone, Copy)]
#[repr(packed)]
struct Tight(u8, f64);

#[offload]
static SCALE: f32 = 1.0;

struct Grid;

impl Grid {
    #[offload(routine)]
    fn spacing(&self) -> f32 {
        SCALE
    }
}

fn main() {}
