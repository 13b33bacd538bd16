//! Text in CSV and JSON, for Linux and for firmware alike.

/// In a cell. What a spreadsheet would run as a formula gets a leading apostrophe.
#[inline]
pub fn push_cell(text: &mut impl Extend<u8>, cell: &[u8]) {
    let quote = cell.iter().any(|byte| b",;\t\"\r\n".contains(byte)).then_some(b'"');
    text.extend(quote);
    text.extend(cell.first().is_some_and(|byte| b"=+-@\t\r".contains(byte)).then_some(b'\''));
    for &byte in cell {
        if byte == b'"' {
            text.extend([b'"']);
        }
        text.extend([byte]);
    }
    text.extend(quote);
}

/// In JSON.
#[inline]
pub fn push_string(text: &mut impl Extend<u8>, string: &[u8]) {
    text.extend([b'"']);
    for &byte in string {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            ..0x20 | 0x7f => {
                let [high, low] = [byte / 16, byte % 16].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
                text.extend([b'\\', b'u', b'0', b'0', high, low]);
            }
            _ => text.extend([byte]),
        }
    }
    text.extend([b'"']);
}
