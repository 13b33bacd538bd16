//! What an ELF file for a Cortex-M takes of flash, RAM and stack.

mod calls;
mod thumb;

pub use calls::CallGraph;

use elf::ElfBytes;
use elf::abi::{SHF_ALLOC, SHF_WRITE, SHT_NOBITS};
use elf::endian::LittleEndian;

use crate::units::Bytes;

/// In firmware: the section that has all RAM which the statics leave.
const STACK: &str = ".stack";

pub struct Image {
    pub flash: Bytes,
    pub statics: Bytes,
    pub calls: CallGraph,
}

/// One that the processor has in its memory.
struct Section<'a> {
    index: usize,
    name: &'a str,
    address: u32,
    data: &'a [u8],
}

impl Image {
    pub fn read(file: &[u8]) -> Result<Self, elf::ParseError> {
        let file = ElfBytes::<LittleEndian>::minimal_parse(file)?;
        let (headers, names) = file.section_headers_with_strtab()?;
        let (mut flash, mut statics, mut sections) = (0, 0, Vec::new());
        for (index, header) in headers.into_iter().flatten().enumerate() {
            let name = names.unwrap_or_default().get(header.sh_name as usize)?;
            if header.sh_flags & u64::from(SHF_ALLOC) == 0 || name == STACK {
                continue;
            }
            let size = header.sh_size.next_multiple_of(header.sh_addralign.max(1));
            // The first values of a static lie in flash too.
            flash += if header.sh_type == SHT_NOBITS { 0 } else { size };
            statics += if header.sh_flags & u64::from(SHF_WRITE) == 0 { 0 } else { size };
            sections.push(Section {
                index,
                name,
                address: header.sh_addr as u32,
                data: file.section_data(&header)?.0,
            });
        }
        let mut symbols = Vec::new();
        if let Some((table, names)) = file.symbol_table()? {
            for symbol in table {
                symbols.push((names.get(symbol.st_name as usize)?, symbol));
            }
        }
        Ok(Self { flash: Bytes(flash), statics: Bytes(statics), calls: CallGraph::new(&sections, &symbols) })
    }
}
