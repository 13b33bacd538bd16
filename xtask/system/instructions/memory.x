/* QEMU loads each section where it runs, into memory that is all zeros. */
ENTRY(reset)
SECTIONS {
  .vectors 0 : { LONG(0x20400000) LONG(reset) }
  .text 0x100 : { *(.text*) *(.rodata*) }
  .data 0x20000000 : { *(.data*) }
  .bss : { *(.bss*) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
