//! The instructions of Armv7-M that move the stack down, leave a function, or make a function's address.
//!
//! The encodings are those of chapter A7 of its Architecture Reference Manual.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction {
    /// It takes so many bytes of stack.
    Push(u32),
    /// A call or a branch, to so far from its own address.
    Jump(i32),
    /// The same to an address in a register.
    IndirectJump,
    /// `MOVW` and `MOVT`, with their register.
    Low(u32, u32),
    High(u32, u32),
    Other,
}

fn signed(value: u32, bits: u32) -> i32 {
    ((value << (32 - bits)) as i32) >> (32 - bits)
}

/// `ThumbExpandImm`.
fn expanded(field: u32) -> u32 {
    match field >> 8 {
        pattern @ 0..4 => (field & 0xFF) * [1, 0x0001_0001, 0x0100_0100, 0x0101_0101][pattern as usize],
        _ => (0x80 | field & 0x7F).rotate_right(field >> 7),
    }
}

/// The program counter is 4 ahead of the instruction.
fn jump(halfwords: u32, bits: u32) -> Instruction {
    Instruction::Jump(4 + 2 * signed(halfwords, bits))
}

fn narrow(code: u32) -> Instruction {
    const RETURN: u32 = 0x4770;
    match code {
        0xB400..=0xB5FF => Instruction::Push(4 * (code & 0x1FF).count_ones()),
        0xB080..=0xB0FF => Instruction::Push(4 * (code & 0x7F)),
        0x4700..=0x47FF if code != RETURN => Instruction::IndirectJump,
        0xD000..=0xDDFF => jump(code, 8),
        0xE000..=0xE7FF => jump(code, 11),
        _ => Instruction::Other,
    }
}

fn wide(first: u32, second: u32) -> Instruction {
    let (sign, register) = (first >> 10 & 1, second >> 8 & 0xF);
    let field = sign << 11 | (second >> 12 & 7) << 8 | second & 0xFF;
    let (j1, j2, offset) = (second >> 13 & 1, second >> 11 & 1, second & 0x7FF);
    let is_branch = first & 0xF800 == 0xF000 && second & 0x8000 != 0;
    let sets_stack = second & 0x8F00 == 0x0D00;
    match first {
        // BL and B.W, and then B.W with a condition.
        _ if is_branch && second & 0x1000 != 0 => jump(
            sign << 23 | (1 ^ j1 ^ sign) << 22 | (1 ^ j2 ^ sign) << 21 | (first & 0x3FF) << 11 | offset,
            24,
        ),
        _ if is_branch && first >> 7 & 7 != 7 => {
            jump(sign << 19 | j2 << 18 | j1 << 17 | (first & 0x3F) << 11 | offset, 20)
        }
        _ if is_branch => Instruction::Other,
        // STMDB, STR and STRD that write the stack pointer back, and VPUSH.
        0xE92D => Instruction::Push(4 * second.count_ones()),
        0xF84D if second & 0x0F00 == 0x0D00 => Instruction::Push(second & 0xFF),
        0xE96D | 0xED2D | 0xED6D => Instruction::Push(4 * (second & 0xFF)),
        _ if first & 0xFBEF == 0xF1AD && sets_stack => Instruction::Push(expanded(field)),
        _ if first & 0xFBFF == 0xF2AD && sets_stack => Instruction::Push(field),
        _ if first & 0xFBF0 == 0xF240 => Instruction::Low(register, (first & 0xF) << 12 | field),
        _ if first & 0xFBF0 == 0xF2C0 => Instruction::High(register, (first & 0xF) << 12 | field),
        _ => Instruction::Other,
    }
}

/// The instructions of `code`, each with its offset.
pub fn decode(code: &[u8]) -> impl Iterator<Item = (u32, Instruction)> {
    let halfwords = code.as_chunks().0.iter().map(|&bytes| u32::from(u16::from_le_bytes(bytes)));
    let mut halfwords = (0..).step_by(2).zip(halfwords);
    std::iter::from_fn(move || {
        let (offset, first) = halfwords.next()?;
        Some((offset, if first < 0xE800 { narrow(first) } else { wide(first, halfwords.next()?.1) }))
    })
}

#[cfg(test)]
mod tests {
    use super::Instruction::*;

    #[test]
    fn it_reads_what_the_gnu_assembler_writes() {
        for (text, halfwords, wanted) in [
            ("push {r4-r7, lr}", &[0xB5F0][..], Push(20)),
            ("push.w {r8-r11}", &[0xE92D, 0x0F00], Push(16)),
            ("str r11, [sp, #-4]!", &[0xF84D, 0xBD04], Push(4)),
            ("strd r0, r1, [sp, #-16]!", &[0xE96D, 0x0104], Push(16)),
            ("vpush {d8-d15}", &[0xED2D, 0x8B10], Push(64)),
            ("sub sp, #508", &[0xB0FF], Push(508)),
            ("sub.w sp, sp, #3008", &[0xF5AD, 0x6D3C], Push(3008)),
            ("subw sp, sp, #1236", &[0xF2AD, 0x4DD4], Push(1236)),
            ("sub.w r0, sp, #8", &[0xF1AD, 0x0008], Other),
            ("add sp, #8", &[0xB002], Other),
            ("str r0, [sp, #8]", &[0x9002], Other),
            ("bl .-70000", &[0xF7EE, 0xFF46], Jump(-70000)),
            ("b.w .+5000000", &[0xF0C4, 0xB59E], Jump(5_000_000)),
            ("bne.w .-300000", &[0xF476, 0x8E0E], Jump(-300_000)),
            ("b.n .-2000", &[0xE416], Jump(-2000)),
            ("beq.n .+100", &[0xD030], Jump(100)),
            ("dmb sy", &[0xF3BF, 0x8F5F], Other),
            ("blx r3", &[0x4798], IndirectJump),
            ("bx r12", &[0x4760], IndirectJump),
            ("bx lr", &[0x4770], Other),
            ("movw r9, #0xabcd", &[0xF64A, 0x39CD], Low(9, 0xABCD)),
            ("movt r2, #0x0801", &[0xF6C0, 0x0201], High(2, 0x0801)),
        ] {
            let code = Vec::from_iter(halfwords.iter().flat_map(|&half: &u16| half.to_le_bytes()));
            assert_eq!(Vec::from_iter(super::decode(&code)), [(0, wanted)], "{text}");
        }
    }
}
