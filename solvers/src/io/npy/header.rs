//! The header of a `.npy` file: a Python dictionary in, the element type and layout out.

use std::io::Read;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// Only the header of an array of records can be longer.
const LONGEST: u64 = 1 << 20;

pub struct Header {
    pub dtype: Dtype,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

impl Header {
    pub fn read(file: &mut impl Read) -> Result<Self, String> {
        let mut take = |count: u64| {
            let mut bytes = Vec::new();
            file.by_ref().take(count).read_to_end(&mut bytes).map_err(|cause| cause.to_string())?;
            Ok::<_, String>(bytes)
        };
        let start = take(8)?;
        let width = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            Some([major, _]) => return Err(format!("version {major} of the .npy format is unknown")),
            _ if start.starts_with(b"PK") => return Err("this is a .npz archive; use numpy.save".into()),
            _ => return Err("not a .npy file".into()),
        };
        let length = little_endian(take(width)?.iter());
        if length > LONGEST {
            return Err(format!("the header claims to be {length} bytes long"));
        }
        Self::parse(&String::from_utf8_lossy(&take(length)?))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let text = text.replace('"', "'").replace(char::is_whitespace, "");
        let damaged = |key: &str| format!("the header has no valid `{key}`");
        let entry = |key: &str, open: &str, close: &[char]| {
            let (_, rest) = text.split_once(&format!("'{key}':{open}")).ok_or_else(|| damaged(key))?;
            rest.split_once(close).map(|(value, _)| value).ok_or_else(|| damaged(key))
        };
        if !text.ends_with('}') {
            return Err("the header is cut short".into());
        }
        if text.contains("'descr':[") {
            return Err("it holds records, and plain numbers are needed".into());
        }
        let descr = entry("descr", "'", &['\''])?;
        let dtype = Dtype::parse(descr).ok_or_else(|| {
            format!("it holds `{descr}`, and floats of up to 64 bits, integers or booleans are needed")
        })?;
        let fortran_order = match entry("fortran_order", "", &[',', '}'])? {
            "True" => true,
            "False" => false,
            _ => return Err(damaged("fortran_order")),
        };
        // Python 2 wrote an L after each length.
        let axes =
            entry("shape", "(", &[')'])?.split_terminator(',').map(|n| n.trim_end_matches('L').parse());
        let shape = axes.collect::<Result<_, _>>().map_err(|_| damaged("shape"))?;
        Ok(Self { dtype, fortran_order, shape })
    }
}

pub struct Dtype {
    kind: Kind,
    pub size: usize,
    big_endian: bool,
}

enum Kind {
    Unsigned,
    Signed,
    Half,
    Single,
    Double,
}

impl Dtype {
    pub fn parse(descr: &str) -> Option<Self> {
        let (order, code) = descr.split_at_checked(1)?;
        let big_endian = match order {
            "<" => false,
            ">" => true,
            "|" | "=" => cfg!(target_endian = "big"),
            _ => return None,
        };
        let kind = match code {
            "b1" | "u1" | "u2" | "u4" | "u8" => Kind::Unsigned,
            "i1" | "i2" | "i4" | "i8" => Kind::Signed,
            "f2" => Kind::Half,
            "f4" => Kind::Single,
            "f8" => Kind::Double,
            _ => return None,
        };
        Some(Self { kind, size: code[1..].parse().ok()?, big_endian })
    }

    /// The number in one element's bytes.
    pub fn value(&self, bytes: &[u8]) -> f64 {
        let bits =
            if self.big_endian { little_endian(bytes.iter().rev()) } else { little_endian(bytes.iter()) };
        let unused = 64 - 8 * self.size;
        match self.kind {
            Kind::Unsigned => bits as f64,
            Kind::Signed => ((bits << unused) as i64 >> unused) as f64,
            Kind::Half => half::f16::from_bits(bits as u16).into(),
            Kind::Single => f32::from_bits(bits as u32).into(),
            Kind::Double => f64::from_bits(bits),
        }
    }
}

fn little_endian<'a>(bytes: impl DoubleEndedIterator<Item = &'a u8>) -> u64 {
    bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
