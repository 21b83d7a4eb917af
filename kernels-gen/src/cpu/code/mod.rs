//! The vector IR: values that each fit one machine register, in static single assignment form.
//!
//! A value without an effect belongs to no block until `emit::place` gives it one. So the vectoriser may build a value
//! in several forms, of which only those that are used cost anything, and invariants leave their loops by themselves.
//!
//! Passes build it through [`Term`]s, which have Rust's types and meanings. A term's methods spell out whatever the
//! instruction set lacks, so each node is something that the emitter has a few instructions for.

mod address;
mod convert;
mod divide;
mod flow;
mod lanes;
mod memory;
mod simplify;
mod term;

pub use address::{Address, Region};
pub use flow::{Label, NEARLY_ALWAYS, RARELY, Variable};
pub use term::Term;

use super::Isa;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// An index into [`Code::nodes`].
pub type Id = usize;
/// An index into [`Code::blocks`]. Block 0 is the entry, and each block comes after its dominators.
pub type BlockId = usize;
pub type Args = [Option<Id>; 4];

/// Narrower integers are held extended to 32 bits, and a scalar `bool` is an `I32` of 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    pub fn is_float(self) -> bool {
        matches!(self, Lane::F32 | Lane::F64)
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Lane::I64 | Lane::F64)
    }

    pub fn bytes(self) -> usize {
        if self.is_wide() { 8 } else { 4 }
    }

    pub fn ones(self) -> u64 {
        if self.is_wide() { u64::MAX } else { u32::MAX.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Scalar,
    /// An operation on vectors reads its operands' bits as its own type says, whatever made them.
    Vector,
    /// A truth for each lane of an integer vector.
    Mask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub lane: Lane,
    pub form: Form,
}

impl Ty {
    pub const fn scalar(lane: Lane) -> Ty {
        Ty { lane, form: Form::Scalar }
    }

    pub fn is_scalar(self) -> bool {
        self.form == Form::Scalar
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arith {
    Add,
    Sub,
    Mul,
    /// Of floats.
    Div,
    And,
    Or,
    Xor,
    /// `!a & b`.
    AndNot,
    /// The amount is below the lane's width.
    Shl,
    Shr {
        signed: bool,
    },
    /// `if a < b { a } else { b }`, which for floats is `b` if either is a NaN.
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    /// The product of the unsigned low halves of 64-bit lanes.
    MulHalves,
    /// This and the next two are of scalar integers.
    MulHigh {
        signed: bool,
    },
    Quotient {
        signed: bool,
    },
    Remainder {
        signed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Sqrt,
    /// The four roundings to a whole number, in the order of x86's codes for them.
    Nearest,
    Floor,
    Ceil,
    Trunc,
    /// This and the next two are of scalars.
    CountOnes,
    LeadingZeros,
    TrailingZeros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    Less {
        signed: bool,
    },
    /// Of floats. Integers negate `Less`.
    AtMost,
    /// Whether a mask, the only operand, has a true lane.
    Any,
}

/// A question about two operands of type `ty`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub relation: Relation,
    pub ty: Ty,
    pub negated: bool,
}

/// Memory at `args[0] + args[1] * scale + offset`. `args[2]` is what is stored, and `args[3]` a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// Of one lane in memory. A load extends them to the lane's width.
    pub bytes: u8,
    pub signed: bool,
    pub scale: u8,
    pub offset: i32,
    pub region: Region,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// A function of this process, by its address.
    Native(usize),
    /// Code that was generated earlier, by its offset.
    Generated(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// These bits in each lane.
    Const(u64),
    /// The vector in [`Code::tables`].
    Table(usize),
    TableAddress(usize),
    /// The address that the code was called with.
    Frame,
    /// Takes its value from the [`End::Jump`] that led to its block.
    Phi,
    /// With mask registers, the lanes outside a mask in `args[3]` are those of `args[2]`.
    Arith(Arith),
    Unary(Unary),
    /// `±(a * b) ± c`, rounded once.
    Fma {
        negates_product: bool,
        negates_addend: bool,
    },
    /// With mask registers, it is false outside a mask in `args[3]`.
    Compare(Test),
    /// `args[0]` in the lanes of the mask in `args[3]`, and `args[1]` in the others.
    Blend,
    /// The scalar `args[2]` if the first two pass the test, and otherwise `args[3]`.
    Select(Test),
    /// Between integers, floats or masks. A float that becomes an integer is truncated, and must fit. Widening a
    /// vector takes its low or `high` half, and narrowing takes two vectors.
    Convert {
        from: Lane,
        signed: bool,
        high: bool,
    },
    /// The bits of a scalar or of a vector's first lane, as a scalar.
    Transfer,
    Splat,
    /// A mask as an integer, with the first lane in the lowest bit.
    Bits,
    /// The 32-bit words of `args[0]` that the vector `args[1]` numbers. With mask registers, the numbers may go on
    /// into `args[2]`. With NEON they number bytes.
    Permute,
    Load(Access),
    LoadSplat(Access),
    /// Its index is a vector of signed lanes as wide as its own.
    Gather(Access),
    Store(Access),
    /// An aligned store that bypasses the caches.
    Stream(Access),
    Scatter(Access),
    Prefetch(Access),
    /// Stores `args[2]` if the memory holds `args[3]`, atomically, and gives what it held, zero-extended.
    CompareSwap(Access),
    /// Passes the address `args[0]`.
    Call(Callee),
}

impl Op {
    /// Whether the node is there for what it does. Only a `CompareSwap` then has a value too.
    pub fn has_effect(self) -> bool {
        use Op::*;
        matches!(self, Store(_) | Stream(_) | Scatter(_) | Prefetch(_) | CompareSwap(_) | Call(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    pub args: Args,
}

impl Node {
    pub fn new<const N: usize>(op: Op, ty: Ty, operands: [Id; N]) -> Node {
        Node { op, ty, args: std::array::from_fn(|n| operands.get(n).copied()) }
    }

    pub fn arg(&self, n: usize) -> Id {
        self.args[n].expect("the operation has this operand")
    }
}

/// Where a node may stand.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// The block in which it was first asked for.
    pub home: BlockId,
    /// The highest block in which it can be computed.
    pub floor: BlockId,
    /// Whether it must stay in its home, and in order with the other pinned nodes.
    pub is_pinned: bool,
    /// Its place in that order.
    pub order: usize,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub dominator: BlockId,
    /// In the tree of dominators.
    pub depth: usize,
    /// An ancestor in that tree, chosen so that any other is reached in logarithmic time.
    shortcut: BlockId,
    /// A guess at how often it runs in one call. Zero if it cannot be reached.
    pub heat: f64,
    /// Whether it is seldom run, and so kept out of the way.
    pub is_rare: bool,
    pub phis: Vec<Id>,
    pub end: End,
}

#[derive(Clone, Debug)]
pub enum End {
    Return,
    /// With a value for each of the target's phis.
    Jump(BlockId, Vec<Id>),
    /// To the first block if the operands pass the test. Neither block has phis.
    Branch(Test, [Option<Id>; 2], [BlockId; 2]),
}

pub struct Code {
    pub isa: Isa,
    pub nodes: Vec<Node>,
    pub sites: Vec<Site>,
    pub blocks: Vec<Block>,
    pub tables: Vec<Vec<u8>>,
    /// The bytes of the frame that are in use below its address, and from its address on.
    pub below: usize,
    pub above: usize,
    /// The nodes that are not pinned, so that each value is computed once.
    known: FxHashMap<Node, Id>,
    flow: flow::State,
    /// What the latest accesses since control last joined have left in memory: loads, and their values.
    loaded: Vec<(Node, Id)>,
}

/// A [`Code`] that is being built, which its [`Term`]s share.
pub struct Builder {
    pub isa: Isa,
    code: RefCell<Code>,
}

impl Builder {
    /// The frame begins with `header` bytes that the caller has filled.
    pub fn new(isa: Isa, header: usize) -> Builder {
        let (phis, end) = (Vec::new(), End::Return);
        let blocks =
            vec![Block { dominator: 0, depth: 0, shortcut: 0, heat: 1.0, is_rare: false, phis, end }];
        let (nodes, sites, tables, known, flow, loaded) = Default::default();
        let code = Code { isa, nodes, sites, blocks, tables, below: 0, above: header, known, flow, loaded };
        Builder { isa, code: RefCell::new(code) }
    }

    pub fn finish(self) -> Code {
        self.code.into_inner()
    }
}

impl Code {
    /// The one node with this meaning.
    pub fn intern(&mut self, node: Node) -> Id {
        // These are safe only where they are sure to be reached.
        let may_trap = matches!(
            node.op,
            Op::Load(_) | Op::Gather(_) | Op::Arith(Arith::Quotient { .. } | Arith::Remainder { .. })
        );
        self.intern_under(node, if may_trap { self.flow.anchor } else { 0 })
    }

    fn intern_under(&mut self, node: Node, floor: BlockId) -> Id {
        let home = self.flow.current;
        if let Some(&id) = self.known.get(&node)
            && self.dominates(self.sites[id].floor, home)
        {
            return id;
        }
        // All of these dominate the home, so the latest is the lowest.
        let floor = node.args.iter().flatten().map(|&arg| self.sites[arg].floor).fold(floor, usize::max);
        let id = self.push(node, Site { home, floor, is_pinned: false, order: self.nodes.len() });
        self.known.insert(node, id);
        id
    }

    /// A node that stays where it is.
    fn pin(&mut self, node: Node) -> Id {
        let home = self.flow.current;
        self.push(node, Site { home, floor: home, is_pinned: true, order: self.nodes.len() })
    }

    pub fn push(&mut self, node: Node, site: Site) -> Id {
        self.nodes.push(node);
        self.sites.push(site);
        self.nodes.len() - 1
    }

    pub fn bits(&self, id: Id) -> Option<u64> {
        if let Op::Const(bits) = self.nodes[id].op { Some(bits) } else { None }
    }

    fn constant(&mut self, ty: Ty, bits: u64) -> Id {
        self.intern(Node::new(Op::Const(bits & ty.lane.ones()), ty, []))
    }

    fn table(&mut self, bytes: Vec<u8>) -> usize {
        self.tables.iter().position(|known| *known == bytes).unwrap_or_else(|| {
            self.tables.push(bytes);
            self.tables.len() - 1
        })
    }

    pub fn dominates(&self, upper: BlockId, mut lower: BlockId) -> bool {
        let depth = self.blocks[upper].depth;
        while self.blocks[lower].depth > depth {
            let Block { shortcut, dominator, .. } = self.blocks[lower];
            lower = if self.blocks[shortcut].depth >= depth { shortcut } else { dominator };
        }
        lower == upper
    }

    pub fn common_dominator(&self, mut a: BlockId, b: BlockId) -> BlockId {
        while !self.dominates(a, b) {
            let Block { shortcut, dominator, .. } = self.blocks[a];
            a = if self.dominates(shortcut, b) { dominator } else { shortcut };
        }
        a
    }
}
