//! Sums, products and comparisons of f64 for an FPU that has only f32, with the results of IEEE 754.
//!
//! Rust's own routines serve every width and processor, and take far more instructions on a Cortex-M4. These have
//! the same names, those of Arm's run-time ABI, as weak symbols that the linker finds first. The system test `doubles`
//! holds them to the results of a PC's processor.
//!
//! The operands come in r1:r0 and r3:r2, and the result goes to r1:r0. In between, a number is:
//!
//! | In | Is |
//! | --- | --- |
//! | r1:r0 | Its significand, whose leading one is bit 20 of r1 |
//! | r7 | The bits behind that. The lowest also stands for all that follow. |
//! | r4 | Its stored exponent less one, to which the leading one adds |
//! | ip | Its sign, in the highest bit |
#![allow(unsafe_code)]

// SAFETY: they touch no memory but their stack, and keep the registers that the ABI has them keep.
core::arch::global_asm!(
    r#"
@ The library of another plan may have brought them.
.ifndef __aeabi_dadd

.macro qsc_entry name
    .weak \name
    .type \name, %function
\name:
.endm

@ Sets HI for a NaN.
.macro qsc_is_nan high, low, scratch
    cmp \low, #1
    adc \scratch, \high, \high
    cmn \scratch, #0x200000
.endm

@ Sets EQ if an operand is 0.
.macro qsc_has_zero
    orrs r7, r0, r1, lsl #1
    it ne
    orrsne r7, r2, r3, lsl #1
.endm

@ Leaves the significand of a finite number. A subnormal one has the least exponent, and no leading one.
.macro qsc_unpack high, exponent
    bfc \high, #20, #12
    cmp \exponent, #0
    ite ge
    orrge \high, \high, #0x100000
    movlt \exponent, #0
.endm

@ Moves the leading one to its place. A shift by a negative count gives 0.
.macro qsc_normalise high, low, exponent
    clz r6, \high
    cmp r6, #32
    itt eq
    clzeq r7, \low
    addeq r6, r6, r7
    subs r6, #11
    subs \exponent, r6
    lsls \high, r6
    rsb r7, r6, #32
    lsr r7, \low, r7
    orrs \high, r7
    sub r7, r6, #32
    lsl r7, \low, r7
    orrs \high, r7
    lsls \low, r6
.endm

@ Shifts r3:r2 into r3:r2:r7 by r5, which is below 32. r7 comes as 32 less that.
.macro qsc_shift
    lsl r6, r3, r7
    lsl r7, r2, r7
    lsrs r2, r5
    orrs r2, r6
    lsrs r3, r5
.endm

@ The same by 32 or more. Beyond 63 all that counts is that something is left.
.macro qsc_shift_far
    subs r5, #32
    usat r5, #5, r5
    rsb r7, r5, #32
    qsc_shift
    cmp r7, #0
    it ne
    orrne r2, r2, #1
    mov r7, r2
    mov r2, r3
    movs r3, #0
.endm

@ Returns the nearest number, or of two the even one. A carry goes on into the exponent.
.macro qsc_round
    and ip, ip, #0x80000000
    orr ip, ip, r4, lsl #20
    lsrs r2, r0, #1
    sbcs r7, r7, #0x80000000
    adcs r0, r0, #0
    adc r1, r1, ip
    pop {{r4-r7, pc}}
.endm

.pushsection .text.__aeabi_dadd, "ax", %progbits
.balign 4
qsc_entry __aeabi_dsub
    eor r3, r3, #0x80000000
qsc_entry __aeabi_dadd
    push {{r4-r7, lr}}
    lsls r4, r1, #1
    cmp r0, r2
    sbcs r4, r4, r3, lsl #1
    mov ip, r1
    bhs 1f
    mov r1, r3
    mov r3, ip
    mov ip, r1
    mov r4, r0
    mov r0, r2
    mov r2, r4
    @ The first has the larger magnitude.
1:  eor lr, r1, r3
    ubfx r4, r1, #20, #11
    ubfx r5, r3, #20, #11
    movw r6, #0x7FE
    subs r4, #1
    cmp r4, r6
    beq .Lqsc_add_special
    subs r5, #1
    bmi .Lqsc_add_small
    movs r7, #1
    bfi r1, r7, #20, #12
    bfi r3, r7, #20, #12
.Lqsc_align:
    subs r5, r4, r5
    rsbs r7, r5, #32
    ble .Lqsc_align_far
    qsc_shift
.Lqsc_aligned:
    cmp lr, #0
    bmi .Lqsc_difference
    adds r0, r2
    adcs r1, r3
    tst r1, #0x200000
    beq .Lqsc_round
    lsrs r1, r1, #1
    rrxs r0, r0
    and r2, r7, #1
    orr r7, r2, r7, rrx
    adds r4, #1
.Lqsc_pack:
    movw r6, #0x7FE
    cmp r4, r6
    bhs .Lqsc_beyond
.Lqsc_round:
    qsc_round

.Lqsc_difference:
    negs r7, r7
    sbcs r0, r2
    sbcs r1, r3
    tst r1, #0x100000
    bne .Lqsc_round
    adds r7, r7
    adcs r0, r0
    adcs r1, r1
    subs r4, #1
    tst r1, #0x100000
    bne .Lqsc_pack
    @ Only neighbouring exponents cancel further, and leave nothing in r7.
    orrs r2, r0, r1
    it eq
    popeq {{r4-r7, pc}}
    qsc_normalise r1, r0, r4
    movs r7, #0
    b .Lqsc_pack

.Lqsc_align_far:
    qsc_shift_far
    b .Lqsc_aligned

.Lqsc_add_small:
    orrs r7, r2, r3, lsl #1
    beq 1f
    qsc_unpack r1, r4
    qsc_unpack r3, r5
    b .Lqsc_align
    @ Of two zeros, the sum is negative only if both are.
1:  orrs r7, r0, r1, lsl #1
    it eq
    andeq r1, r1, r3
    pop {{r4-r7, pc}}

    @ A NaN stays one, and so does an infinity, unless it meets its opposite.
.Lqsc_add_special:
    cmp lr, #0x80000000
    it eq
    orreq r1, r1, #0x80000
    pop {{r4-r7, pc}}

qsc_entry __aeabi_dmul
    push {{r4-r7, lr}}
    eor ip, r1, r3
    ubfx r4, r1, #20, #11
    ubfx r5, r3, #20, #11
    movw r6, #0x7FE
    subs r4, #1
    subs r5, #1
    cmp r4, r6
    it lo
    cmplo r5, r6
    bhs .Lqsc_multiply_rare
    movs r7, #1
    bfi r1, r7, #20, #12
    bfi r3, r7, #20, #12
    @ The product goes to r2:r5:r7:lr, with its leading one in bit 9 of r2.
.Lqsc_multiply:
    adds r4, r5
    umull lr, r7, r0, r2
    movs r5, #0
    umlal r7, r5, r1, r2
    umlal r7, r5, r0, r3
    movs r2, #0
    umlal r5, r2, r1, r3
    lsls r1, r2, #23
    bcs 1f
    adds r7, r7
    adcs r5, r5
    adcs r2, r2
    subs r4, #1
1:  lsls r1, r2, #11
    orr r1, r1, r5, lsr #21
    lsls r0, r5, #11
    orr r0, r0, r7, lsr #21
    lsls r7, r7, #11
    cmp lr, #1
    adc r7, r7, #0
    sub r4, r4, #1020
    subs r4, #1
    cmp r4, r6
    bhs .Lqsc_beyond
    qsc_round

.Lqsc_multiply_rare:
    cmp r4, r6
    it ne
    cmpne r5, r6
    beq .Lqsc_multiply_special
    qsc_has_zero
    beq .Lqsc_zero
    qsc_unpack r1, r4
    qsc_unpack r3, r5
    cmp r1, #0x100000
    bhs 1f
    @ A product of two subnormal numbers is 0.
    cmp r3, #0x100000
    blo .Lqsc_zero
    qsc_normalise r1, r0, r4
    b 2f
1:  qsc_normalise r3, r2, r5
2:  movw r6, #0x7FE
    b .Lqsc_multiply

.Lqsc_multiply_special:
    qsc_has_zero
    beq 1f
    qsc_is_nan r1, r0, r7
    bhi 1f
    qsc_is_nan r3, r2, r7
    bls .Lqsc_infinity
1:  movt r1, #0x7FF8
    pop {{r4-r7, pc}}

.Lqsc_zero:
    and r1, ip, #0x80000000
    movs r0, #0
    pop {{r4-r7, pc}}

.Lqsc_infinity:
    movs r0, #0
    and r1, ip, #0x80000000
    orr r1, r1, #0x7F000000
    orr r1, r1, #0xF00000
    pop {{r4-r7, pc}}

    @ The exponent is too large, or that of a subnormal number.
.Lqsc_beyond:
    negs r5, r4
    bmi .Lqsc_infinity
    mov lr, r7
    mov r2, r0
    mov r3, r1
    rsbs r7, r5, #32
    ble 2f
    qsc_shift
1:  cmp lr, #0
    it ne
    orrne r7, r7, #1
    mov r0, r2
    mov r1, r3
    movs r4, #0
    b .Lqsc_round
2:  qsc_shift_far
    b 1b
.popsection

@ Returns `below` if x is less than y, its opposite if not, and 0 for a NaN.
.macro qsc_compare name, x_high, x_low, y_high, y_low, below
.pushsection .text.\name, "ax", %progbits
.balign 4
qsc_entry \name
    qsc_is_nan r1, r0, ip
    bhi 3f
    qsc_is_nan r3, r2, ip
    bhi 3f
    orrs ip, r1, r3
    bmi 2f
    cmp \x_low, \y_low
    sbcs \x_high, \y_high
1:  ite lo
    movlo r0, #\below
    movhs r0, #1 - \below
    bx lr
    @ With a sign the bits are in the opposite order, but the two zeros are equal.
2:  orr ip, r0, ip, lsl #1
    orr ip, ip, r2
    cmp ip, #0
    beq 1b
    cmp \y_low, \x_low
    sbcs \y_high, \x_high
    b 1b
3:  movs r0, #0
    bx lr
.popsection
.endm
qsc_compare __aeabi_dcmplt, r1, r0, r3, r2, 1
qsc_compare __aeabi_dcmpge, r1, r0, r3, r2, 0
qsc_compare __aeabi_dcmpgt, r3, r2, r1, r0, 1
qsc_compare __aeabi_dcmple, r3, r2, r1, r0, 0

.pushsection .text.__aeabi_dcmpun, "ax", %progbits
.balign 4
qsc_entry __aeabi_dcmpun
    qsc_is_nan r1, r0, ip
    bhi 1f
    qsc_is_nan r3, r2, ip
1:  ite hi
    movhi r0, #1
    movls r0, #0
    bx lr

qsc_entry __aeabi_dcmpeq
    cmp r0, r2
    it eq
    cmpeq r1, r3
    beq 2f
    @ Different bits are equal only as the two zeros.
    orrs r0, r2
    orrs r1, r3
    orr r0, r0, r1, lsl #1
    cmp r0, #0
1:  ite hi
    movhi r0, #0
    movls r0, #1
    bx lr
2:  qsc_is_nan r1, r0, ip
    b 1b
.popsection

.endif
"#
);
