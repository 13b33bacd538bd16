//! The stack that a function takes with all that it calls, read off the machine code.
//!
//! A frame is the sum of all that a function pushes, on whichever path. A call through a pointer may reach any function
//! whose address stands somewhere, but that one is taken to make no such call itself.

use std::collections::{BTreeMap, HashSet};

use elf::abi::STT_FUNC;
use elf::symbol::Symbol;

use super::Section;
use super::thumb::{self, Instruction};
use crate::units::Bytes;

/// Its functions are entered by the processor, and called by none.
const VECTORS: &str = ".vector_table";

#[derive(Default)]
struct Function {
    /// Equal functions may have been folded into one.
    names: Vec<String>,
    frame: u32,
    callees: Vec<u32>,
    calls_indirectly: bool,
    is_pointed_at: bool,
    is_handler: bool,
}

/// By the addresses of the functions.
pub struct CallGraph(BTreeMap<u32, Function>);

/// The stretches of `section` that are code and no tables, each with its address. A symbol marks each change.
fn code<'a>(section: &Section<'a>, symbols: &[(&str, Symbol)]) -> Vec<(u32, &'a [u8])> {
    let marks = symbols
        .iter()
        .filter(|(name, symbol)| name.starts_with('$') && usize::from(symbol.st_shndx) == section.index);
    let marks =
        BTreeMap::from_iter(marks.map(|(name, symbol)| (symbol.st_value as u32, name.starts_with("$t"))));
    let offset = |address: u32| address.wrapping_sub(section.address) as usize;
    let ends = marks.keys().skip(1).map(|&address| offset(address)).chain([section.data.len()]);
    let stretches = marks.iter().zip(ends).filter(|((_, is_code), _)| **is_code);
    stretches.filter_map(|((&start, _), end)| Some((start, section.data.get(offset(start)..end)?))).collect()
}

impl CallGraph {
    pub(super) fn new(sections: &[Section], symbols: &[(&str, Symbol)]) -> Self {
        let mut graph = Self(BTreeMap::new());
        for (name, symbol) in symbols.iter().filter(|(_, symbol)| symbol.st_symtype() == STT_FUNC) {
            graph.0.entry(symbol.st_value as u32 & !1).or_default().names.push((*name).into());
        }
        for section in sections {
            code(section, symbols).into_iter().for_each(|(address, code)| graph.read(address, code));
            for &word in section.data.as_chunks().0 {
                if let Some(function) = graph.pointed_at(u32::from_le_bytes(word)) {
                    *(if section.name == VECTORS {
                        &mut function.is_handler
                    } else {
                        &mut function.is_pointed_at
                    }) = true;
                }
            }
        }
        graph
    }

    /// A pointer to a function has its lowest bit set.
    fn pointed_at(&mut self, pointer: u32) -> Option<&mut Function> {
        self.0.get_mut(&(pointer ^ 1))
    }

    fn read(&mut self, start: u32, code: &[u8]) {
        let mut lows = [0; 16];
        for (offset, instruction) in thumb::decode(code) {
            let around = |address: u32| self.0.range(..=address).next_back().map(|(&start, _)| start);
            let target = if let Instruction::Jump(by) = instruction {
                around((start + offset).wrapping_add_signed(by))
            } else {
                None
            };
            let Some((&own, function)) = self.0.range_mut(..=start + offset).next_back() else { continue };
            match instruction {
                Instruction::Push(bytes) => function.frame = function.frame.saturating_add(bytes),
                Instruction::Jump(_) => function.callees.extend(target.filter(|&target| target != own)),
                Instruction::IndirectJump => function.calls_indirectly = true,
                Instruction::Low(register, half) => lows[register as usize] = half,
                Instruction::High(register, half) => {
                    if let Some(function) = self.pointed_at(half << 16 | lows[register as usize]) {
                        function.is_pointed_at = true;
                    }
                }
                Instruction::Other => {}
            }
        }
    }

    /// The addresses of the functions with a name that passes `test`.
    pub fn named(&self, test: impl Fn(&str) -> bool) -> Vec<u32> {
        self.having(|function| function.names.iter().any(|name| test(name)))
    }

    /// Those in the table of vectors.
    pub fn handlers(&self) -> Vec<u32> {
        self.having(|function| function.is_handler)
    }

    fn having(&self, test: impl Fn(&Function) -> bool) -> Vec<u32> {
        self.0.iter().filter(|(_, function)| test(function)).map(|(&address, _)| address).collect()
    }

    /// The most that any of `entries` takes. The functions `apart` count as `inner` bytes wherever they may be called.
    pub fn depth(&self, entries: &[u32], apart: &[u32], inner: Bytes) -> Bytes {
        let deepest = |entries: &[u32], indirect: u64| {
            let mut walk =
                Walk { graph: self, apart, indirect, known: BTreeMap::new(), open: HashSet::new() };
            entries.iter().map(|&entry| walk.depth(entry)).max().unwrap_or(0)
        };
        let mut pointed_at = self.having(|function| function.is_pointed_at);
        pointed_at.retain(|address| !apart.contains(address));
        Bytes(deepest(entries, deepest(&pointed_at, 0).max(inner.0)))
    }
}

struct Walk<'a> {
    graph: &'a CallGraph,
    apart: &'a [u32],
    /// What a call through a pointer takes.
    indirect: u64,
    known: BTreeMap<u32, u64>,
    open: HashSet<u32>,
}

impl Walk<'_> {
    /// A recursion counts once. The runtime has one only on its way to a panic.
    fn depth(&mut self, address: u32) -> u64 {
        if self.known.contains_key(&address) || !self.open.insert(address) {
            return self.known.get(&address).copied().unwrap_or(0);
        }
        let function = &self.graph.0[&address];
        let mut deepest = if function.calls_indirectly { self.indirect } else { 0 };
        for callee in &function.callees {
            deepest =
                deepest.max(if self.apart.contains(callee) { self.indirect } else { self.depth(*callee) });
        }
        self.known.insert(address, deepest + u64::from(function.frame));
        deepest + u64::from(function.frame)
    }
}
