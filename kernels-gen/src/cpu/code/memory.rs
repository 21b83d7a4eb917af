//! Loads and stores, of scalars and of the lanes under a mask. A lane outside its mask touches no memory.

use super::term::{integer, lane_of};
use super::{Access, Address, Arith, Builder, Callee, Code, Form, Id, Lane, Node, Op, Region, Term, Ty};
use crate::cpu::Isa;
use crate::ir::Reducer;
use crate::types::Scalar;

/// How many accesses back a load looks for its value.
const REMEMBERED: usize = 96;

impl Code {
    fn read(&mut self, node: Node) -> Id {
        let (Op::Load(access) | Op::Gather(access)) = node.op else { unreachable!("only these read") };
        if node.args[3].is_some_and(|mask| self.bits(mask) == Some(0)) {
            return self.constant(node.ty, 0);
        }
        let node = self.without_full_mask(node);
        if access.region == Region::Constant {
            return self.intern(node);
        }
        self.loaded.iter().find(|(known, _)| *known == node).map(|&(_, id)| id).unwrap_or_else(|| {
            let id = self.pin(node);
            self.remember(node, id);
            id
        })
    }

    fn write(&mut self, node: Node) {
        let (access, load): (_, fn(Access) -> Op) = match node.op {
            Op::Store(access) | Op::Stream(access) | Op::CompareSwap(access) => (access, Op::Load),
            Op::Scatter(access) => (access, Op::Gather),
            _ => unreachable!("only these write"),
        };
        if node.args[3].is_some_and(|mask| self.bits(mask) == Some(0)) {
            return;
        }
        let node = self.without_full_mask(node);
        let isa = self.isa;
        self.loaded.retain(|(earlier, _)| !may_overlap(isa, earlier, &node));
        self.pin(node);
        let [base, index, value, mask] = node.args;
        self.remember(
            Node { op: load(access), ty: node.ty, args: [base, index, None, mask] },
            value.unwrap_or_default(),
        );
    }

    fn without_full_mask(&self, mut node: Node) -> Node {
        node.args[3] = node.args[3].filter(|&mask| self.bits(mask).is_none());
        node
    }

    fn remember(&mut self, load: Node, value: Id) {
        if self.loaded.len() == REMEMBERED {
            self.loaded.remove(0);
        }
        self.loaded.push((load, value));
    }
}

/// Whether two accesses may touch one byte. Those of different lanes never do, since lanes are independent.
pub fn may_overlap(isa: Isa, a: &Node, b: &Node) -> bool {
    let span = |node: &Node| match node.op {
        Op::Gather(access) | Op::Scatter(access) => (access, 1),
        Op::Load(access) | Op::Store(access) | Op::Stream(access) | Op::CompareSwap(access) => {
            (access, if node.ty.is_scalar() { 1 } else { isa.vector_bytes() / node.ty.lane.bytes() })
        }
        _ => unreachable!("{:?} is not an access", node.op),
    };
    let ((first, m), (second, n)) = (span(a), span(b));
    let ends_before = |early: Access, lanes: usize, late: Access| {
        early.offset + i32::from(early.bytes) * lanes as i32 <= late.offset
    };
    let is_apart = ends_before(first, m, second) || ends_before(second, n, first);
    first.region == second.region && !(a.args[..2] == b.args[..2] && first.scale == second.scale && is_apart)
}

fn vector(ty: Scalar) -> Ty {
    Ty { lane: lane_of(ty), form: Form::Vector }
}

impl Builder {
    pub fn load<'a>(&'a self, address: Address<'a>, ty: Scalar) -> Term<'a> {
        self.scalar(
            ty,
            self.code.borrow_mut().read(address.node(Op::Load, ty, Ty::scalar(lane_of(ty)), [None; 2])),
        )
    }

    /// A load that is safe at any time.
    pub fn load_anywhere<'a>(&'a self, address: Address<'a>, ty: Scalar) -> Term<'a> {
        self.scalar(
            ty,
            self.code
                .borrow_mut()
                .intern_under(address.node(Op::Load, ty, Ty::scalar(lane_of(ty)), [None; 2]), 0),
        )
    }

    pub fn store(&self, address: Address, value: Term) {
        self.code.borrow_mut().write(address.node(
            Op::Store,
            value.ty,
            value.register(),
            [Some(value.id), None],
        ));
    }

    /// Whether one instruction moves adjacent lanes of this type under a mask.
    fn masks(&self, ty: Scalar) -> bool {
        self.isa == Isa::Avx512 || self.isa == Isa::Avx2 && ty.bytes() >= 4
    }

    /// The indices of adjacent lanes.
    fn adjacent(&self) -> Term<'_> {
        self.per_lane(Scalar::I32, |lane| lane as u64)
    }

    pub fn load_lanes<'a>(&'a self, address: Address<'a>, ty: Scalar, mask: Term<'a>) -> Term<'a> {
        if ty == Scalar::Bool {
            return self.load_lanes(address, Scalar::U8, mask).differs(0);
        }
        if mask.leaf().is_none() && !self.masks(ty) {
            return self.choose(mask.all(), 0.9, self.constant(ty, 0).spread(), |is_full| match is_full {
                true => self.load_lanes(address, ty, self.bool(true)),
                false => self.gather_singly(address, self.adjacent(), ty, mask, false),
            });
        }
        let mask = mask.spread().resized(ty.bytes() == 8);
        let read = |address: Address, mask| {
            self.code.borrow_mut().read(address.node(Op::Load, ty, vector(ty), [None, Some(mask)]))
        };
        let (id, second) = (read(address, mask.id), address.shifted(self.isa.vector_bytes() as i64));
        Term { code: self, ty, varies: true, id, high: mask.high.map(|mask| read(second, mask)) }
    }

    pub fn store_lanes<'a>(&'a self, address: Address<'a>, value: Term<'a>, mask: Term<'a>) {
        let value = if value.ty == Scalar::Bool { value.cast(Scalar::U8) } else { value };
        // Some processors with AVX2 take dozens of cycles over a masked store.
        if mask.leaf().is_some() || self.isa == Isa::Avx512 {
            return self.write_lanes(Op::Store, address, value, mask);
        }
        self.either(mask.all(), 0.7, |is_full| match is_full {
            true => self.write_lanes(Op::Store, address, value, self.bool(true)),
            false if self.masks(value.ty) => self.write_lanes(Op::Store, address, value, mask),
            false => self.scatter_singly(address, self.adjacent(), value, mask, false),
        });
    }

    /// Stores all lanes, of 32 or 64 bits, past the caches. The address must be a multiple of a vector's size.
    pub fn stream(&self, address: Address, value: Term) {
        self.write_lanes(Op::Stream, address, value, self.bool(true));
    }

    fn write_lanes(&self, op: fn(Access) -> Op, address: Address, value: Term, mask: Term) {
        let (value, mask) = (value.spread(), mask.spread().resized(value.ty.bytes() == 8));
        for (n, (id, mask)) in value.ids().zip(mask.ids()).enumerate() {
            let address = address.shifted((n * self.isa.vector_bytes()) as i64);
            self.code.borrow_mut().write(address.node(
                op,
                value.ty,
                value.register(),
                [Some(id), Some(mask)],
            ));
        }
    }

    /// For each register of `index`, which counts values of type `ty` from `address`, the place of its lanes.
    fn scattered<'a>(
        &'a self,
        address: Address<'a>,
        index: Term<'a>,
        ty: Scalar,
    ) -> impl Iterator<Item = Address<'a>> {
        let mut address = address.without_index();
        let mut index = index.spread();
        // Lanes count fewer than 2³⁰ values, so taking a small constant out of them cannot make them wrap.
        let constant = {
            let code = self.code.borrow();
            let split = code
                .with_constant(index.id, Arith::Add, vector(Scalar::I32))
                .filter(|_| index.high.is_none());
            split.and_then(|(rest, constant)| Some((rest, code.bits(constant)? as i32)))
        };
        if let Some((rest, constant)) = constant.filter(|(_, constant)| constant.unsigned_abs() < 1 << 26) {
            (index.id, address) = (rest, address.shifted(i64::from(constant) * ty.bytes() as i64));
        }
        index
            .cast(integer(ty.bytes(), true))
            .ids()
            .map(move |id| Address { index: Some((id, ty.bytes() as u8)), ..address })
    }

    /// The value of type `ty` that is `index` such values from `address`. The index is an `I32` or an `I64`.
    pub fn gather<'a>(
        &'a self,
        address: Address<'a>,
        index: Term<'a>,
        ty: Scalar,
        mask: Term<'a>,
    ) -> Term<'a> {
        if self.isa == Isa::Neon || ty.bytes() < index.ty.bytes() {
            return self.gather_singly(address, index, ty, mask, true);
        }
        let masks = mask.spread().resized(ty.bytes() == 8).ids();
        let read = |(at, mask): (Address, _)| {
            self.code.borrow_mut().read(at.node(Op::Gather, ty, vector(ty), [None, Some(mask)]))
        };
        let ids: Vec<_> = self.scattered(address, index, ty).zip(masks).map(read).collect();
        Term { code: self, ty, varies: true, id: ids[0], high: ids.get(1).copied() }
    }

    pub fn scatter<'a>(&'a self, address: Address<'a>, index: Term<'a>, value: Term<'a>, mask: Term<'a>) {
        if self.isa != Isa::Avx512 || value.ty.bytes() < index.ty.bytes() {
            return self.scatter_singly(address, index, value, mask, true);
        }
        let (value, masks) = (value.spread(), mask.spread().resized(value.ty.bytes() == 8).ids());
        for ((at, id), mask) in self.scattered(address, index, value.ty).zip(value.ids()).zip(masks) {
            self.code.borrow_mut().write(at.node(
                Op::Scatter,
                value.ty,
                value.register(),
                [Some(id), Some(mask)],
            ));
        }
    }

    fn gather_singly<'a>(
        &'a self,
        address: Address<'a>,
        index: Term<'a>,
        ty: Scalar,
        mask: Term<'a>,
        is_usual: bool,
    ) -> Term<'a> {
        let load = |index: &[Term<'a>]| vec![self.load(address.at(index[0], ty), ty)];
        self.each_lane(mask, &[index], &[ty], is_usual, load)[0]
    }

    fn scatter_singly<'a>(
        &'a self,
        address: Address<'a>,
        index: Term<'a>,
        value: Term<'a>,
        mask: Term<'a>,
        is_usual: bool,
    ) {
        self.each_lane(mask, &[index, value], &[], is_usual, |lane| {
            self.store(address.at(lane[0], value.ty), lane[1]);
            Vec::new()
        });
    }

    pub fn prefetch(&self, address: Address) {
        self.code.borrow_mut().pin(address.node(Op::Prefetch, Scalar::U8, Ty::scalar(Lane::I32), [None; 2]));
    }

    /// Combines a scalar into memory that other threads may be combining into.
    pub fn combine_atomically<'a>(&'a self, address: Address<'a>, reducer: Reducer, value: Term<'a>) {
        let (address, bits) = (address.without_index(), integer(value.ty.bytes(), false));
        self.block(|_| {
            let seen = self.declare(self.load(address, bits));
            let looped = self.begin_loop(&[seen], 1.0);
            let old = self.get(seen);
            let new = old.reinterpret(value.ty).combine(reducer, value).reinterpret(bits);
            let swap = address.node(Op::CompareSwap, bits, old.register(), [Some(new.id), Some(old.id)]);
            let found = self.scalar(bits, self.code.borrow_mut().pin(swap));
            self.set(seen, found);
            self.repeat_if(found.differs(old), looped);
        });
    }

    /// Calls a function with an address, through which it may change the frame.
    pub fn call(&self, callee: Callee, argument: Address) {
        let node = Node::new(Op::Call(callee), Ty::scalar(Lane::I64), [argument.value().id]);
        let code = &mut *self.code.borrow_mut();
        code.loaded.clear();
        code.pin(node);
    }
}

impl<'a> Address<'a> {
    /// That of the value of type `ty` that is a scalar `index` such values further on.
    pub fn at(self, index: Term<'a>, ty: Scalar) -> Self {
        self.without_index().indexed(&[(index.cast(Scalar::I64), ty.bytes() as i64)])
    }
}
