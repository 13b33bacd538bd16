/* QEMU's mps2-an386. Samples and results lie `outside`, so that they do not count for a program's size. */
MEMORY {
    FLASH : ORIGIN = 0x00000000, LENGTH = 4M
    RAM : ORIGIN = 0x20000000, LENGTH = 64K
}
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .data : { *(.data*) } > RAM
    .bss : { *(.bss*) *(COMMON) . = ALIGN(8); } > RAM
    stack_limit = .;
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    outside = 0x21000000;
    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
ENTRY(reset)
