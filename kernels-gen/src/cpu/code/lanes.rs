//! Operations across the lanes of a strip, and the loop that takes them one at a time.

use super::term::lane_of;
use super::{Builder, Form, Id, Lane, Node, Op, Relation, Term, Test, Ty, Unary};
use crate::cpu::Isa;
use crate::types::Scalar;

const WORDS: Ty = Ty { lane: Lane::I32, form: Form::Vector };

impl Builder {
    /// A vector of 32-bit constants.
    pub(super) fn words(&self, word: impl Fn(usize) -> u32) -> Id {
        let table =
            self.code.borrow_mut().table((0..self.isa.lanes()).flat_map(|n| word(n).to_le_bytes()).collect());
        self.make(Node::new(Op::Table(table), WORDS, []))
    }

    /// The vector whose `n`-th word is word `from(n)` of `source`.
    fn permute(&self, source: Id, from: impl Fn(usize) -> usize) -> Id {
        let places = self.words(|word| match (self.isa, from(word) as u32) {
            (Isa::Neon, place) => place * 0x0404_0404 + 0x0302_0100,
            (_, place) => place,
        });
        self.make(Node::new(Op::Permute, WORDS, [source, places]))
    }

    /// The term with this leaf in each lane.
    pub fn per_lane(&self, ty: Scalar, leaf: impl Fn(usize) -> u64) -> Term<'_> {
        let half = |first: usize| self.words(|word| (leaf(first + word / 2) >> (word % 2 * 32)) as u32);
        let (id, high) = match ty.bytes() {
            8 => (half(0), Some(half(self.isa.lanes() / 2))),
            _ => (self.words(|lane| leaf(lane) as u32), None),
        };
        Term { code: self, ty, varies: true, id, high }
    }

    /// The mask of the first `count` lanes, for a scalar `I32` of any size.
    pub fn first_lanes<'a>(&'a self, count: Term<'a>, is_pair: bool) -> Term<'a> {
        let mask = self.per_lane(Scalar::I32, |lane| lane as u64).lt(count).resized(is_pair);
        let Some(count) = count.leaf().map(|leaf| leaf as i64) else { return mask };
        // A register whose lanes are all on or all off needs no mask.
        let lanes = (self.isa.lanes() >> usize::from(is_pair)) as i64;
        let known = |id, first: i64| match count - first {
            rest if rest > 0 && rest < lanes => id,
            rest => self.bool(rest > 0).spread().resized(is_pair).id,
        };
        Term { id: known(mask.id, 0), high: mask.high.map(|high| known(high, lanes)), ..mask }
    }

    /// Builds `body` to run on the scalars of `inputs` in each lane of `mask`, in order, and collects the `N` scalars
    /// that it gives. It is repeated for each lane if `is_short`, and may assign no variable.
    pub fn each_lane<'a>(
        &'a self,
        mask: Term<'a>,
        inputs: &[Term<'a>],
        results: &[Scalar],
        is_short: bool,
        body: impl Fn(&[Term<'a>]) -> Vec<Term<'a>>,
    ) -> Vec<Term<'a>> {
        let (all, held) = (self.bool(true), |ty: Scalar| if ty.bytes() < 4 { Scalar::U32 } else { ty });
        let buffer = |ty: Scalar| self.buffer(held(ty).bytes() * self.isa.lanes());
        let spill = |input: &Term<'a>| {
            let address = buffer(input.ty);
            self.store_lanes(address, input.cast(held(input.ty)), all);
            address
        };
        let sources: Vec<_> = inputs.iter().map(|input| input.varies.then(|| spill(input))).collect();
        let targets: Vec<_> = results.iter().map(|&ty| buffer(ty)).collect();
        let visit = |lane: Term<'a>| {
            let at = |address: super::Address<'a>, ty| address.indexed(&[(lane, held(ty).bytes() as i64)]);
            let fetch = |(input, source): (&Term<'a>, &Option<_>)| {
                source.map_or(*input, |source| {
                    self.load(at(source, input.ty), held(input.ty)).retyped(input.ty)
                })
            };
            let scalars: Vec<_> = inputs.iter().zip(&sources).map(fetch).collect();
            for (result, &target) in body(&scalars).into_iter().zip(&targets) {
                self.store(at(target, result.ty), result.retyped(held(result.ty)));
            }
        };
        self.either(if is_short { mask.all() } else { !all }, 0.9, |is_full| {
            if is_full {
                return (0..self.isa.lanes()).for_each(|lane| visit(self.usize(lane)));
            }
            self.when(mask.any(), 0.9, || {
                let left = self.declare(mask.bits());
                let looped = self.begin_loop(&[left], self.isa.lanes() as f64 / 2.0);
                let bits = self.get(left);
                visit(bits.unary(Unary::TrailingZeros).cast(Scalar::U64));
                self.set(left, bits & (bits - 1));
                self.repeat_if(self.get(left).differs(0), looped);
            });
        });
        let collect = |(&ty, target)| match self.load_lanes(target, held(ty), all) {
            words if ty == Scalar::Bool => words.differs(0),
            words => words.retyped(ty),
        };
        results.iter().zip(targets).map(collect).collect()
    }
}

impl<'a> Term<'a> {
    /// Whether a `Bool` is true in some lane.
    pub fn any(self) -> Self {
        if !self.varies {
            return self;
        }
        let ty = self.register();
        let either = self
            .high
            .map_or(self.id, |high| self.code.code.borrow_mut().arith(super::Arith::Or, ty, self.id, high));
        let op = Op::Compare(Test { relation: Relation::Any, ty, negated: false });
        self.code.scalar(Scalar::Bool, self.code.make(Node::new(op, Ty::scalar(Lane::I32), [either])))
    }

    pub fn all(self) -> Self {
        !(!self).any()
    }

    /// A mask as a `U32`, with the first lane in the lowest bit.
    pub fn bits(self) -> Self {
        if let Some(truth) = self.leaf() {
            return self.code.constant(Scalar::U32, (truth << self.code.isa.lanes()) - truth);
        }
        let mask = self.spread().resized(false);
        self.code.scalar(Scalar::U32, self.code.make(Node::new(Op::Bits, Ty::scalar(Lane::I32), [mask.id])))
    }

    /// The first lane of anything but a mask.
    pub fn first(self) -> Self {
        if !self.varies {
            return self;
        }
        self.code
            .scalar(self.ty, self.code.make(Node::new(Op::Transfer, Ty::scalar(lane_of(self.ty)), [self.id])))
    }

    /// Combines all lanes into a scalar, in a fixed order.
    pub fn across(self, combine: impl Fn(Self, Self) -> Self) -> Self {
        let lanes = match self.ty {
            Scalar::Bool => {
                let combine = |a: Self, b: Self| combine(a.differs(0), b.differs(0)).cast(Scalar::U32);
                return self.spread().cast(Scalar::U32).across(&combine as &dyn Fn(_, _) -> _).differs(0);
            }
            _ => self.spread(),
        };
        // Both registers of a pair hold the same from here on.
        let single = |id| Term { id, high: lanes.high.map(|_| id), ..lanes };
        let mut total = lanes.high.map_or(lanes, |high| combine(single(lanes.id), single(high)));
        for step in (u32::from(lanes.high.is_some())..self.code.isa.lanes().ilog2()).rev() {
            total = combine(total, single(self.code.permute(total.id, |word| word ^ 1 << step)));
        }
        total.first()
    }

    /// Lane `from(n)` of the `sources`, laid end to end, in each lane `n`.
    pub fn shuffle(sources: &[Self], from: impl Fn(usize) -> usize) -> Self {
        let (like, code) = (sources[0], sources[0].code);
        let registers: Vec<_> = sources.iter().flat_map(|source| source.ids()).collect();
        let (words, width) = (code.isa.lanes(), 1 + usize::from(like.high.is_some()));
        let register = |half: usize| {
            let source = |word: usize| from((half * words + word) / width) * width + word % width;
            let (mut result, mut is_permuted) = (None, false);
            for (n, &next) in registers.iter().enumerate() {
                let is_here = |word: usize| source(word) / words == n;
                if !(0..words).any(is_here) {
                    continue;
                }
                let permuted = |id| code.permute(id, |word| source(word) % words);
                let Some(earlier) = result.replace(next) else { continue };
                result = Some(if code.isa.has_mask_registers() {
                    let place = |word| {
                        if is_here(word) {
                            words + source(word) % words
                        } else if is_permuted {
                            word
                        } else {
                            source(word) % words
                        }
                    };
                    code.make(Node::new(
                        Op::Permute,
                        WORDS,
                        [earlier, code.words(|word| place(word) as u32), next],
                    ))
                } else {
                    let mask = code.words(|word| u32::from(is_here(word)).wrapping_neg());
                    let earlier = if is_permuted { earlier } else { permuted(earlier) };
                    code.make(Node {
                        op: Op::Blend,
                        ty: WORDS,
                        args: [Some(permuted(next)), Some(earlier), None, Some(mask)],
                    })
                });
                is_permuted = true;
            }
            let result = result.expect("a register has lanes");
            if is_permuted || (0..words).all(|word| source(word) % words == word) {
                return result;
            }
            code.permute(result, |word| source(word) % words)
        };
        Term { id: register(0), high: like.high.map(|_| register(1)), ..like }
    }
}
