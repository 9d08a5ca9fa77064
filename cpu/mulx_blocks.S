// Schoolbook multiplication, squaring and Montgomery reduction with MULX, ADCX and ADOX. mulx.cc
// declares the functions; comba.cc is their portable twin.
//
// All three are made of strips: eight limbs of one operand times a stream of single limbs. Eight
// limbs of the sum stay in registers, as a window that slides up by one limb with each row.
//
//   r8..r15  the window              rsi  the eight limbs        rax  a product's low half
//   rbx      the limb leaving it     rcx  the stream             rdx  the stream's current limb
//   rbp      zero                    rdi  the sum in memory
//
// Only the length affects branches or addresses.

        .intel_syntax noprefix
        .text

// The stack frame.
#define QUOTIENT rsp                    /* eight limbs */
#define BLOCKS qword ptr [rsp + 64]     /* the length, in blocks of eight limbs */
#define STRIPS_LEFT qword ptr [rsp + 72]
#define BLOCKS_LEFT qword ptr [rsp + 80]
#define SUM qword ptr [rsp + 88]
#define OPERAND qword ptr [rsp + 96]
#define STRIP_SUM qword ptr [rsp + 104]
#define INVERSE qword ptr [rsp + 112]
#define CARRY qword ptr [rsp + 120]
#define RESULT qword ptr [rsp + 128]
#define FRAME_BYTES 136

.macro BEGIN_FUNCTION name, length
        .globl \name
        .hidden \name
        .type \name, @function
        .p2align 6
\name:
        .cfi_startproc
        endbr64
    .irp register, rbx, rbp, r12, r13, r14, r15
        push \register
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset \register, 0
    .endr
        sub rsp, FRAME_BYTES
        .cfi_adjust_cfa_offset FRAME_BYTES
        shr \length, 3
        mov BLOCKS, \length
        mov STRIPS_LEFT, \length
.endm

.macro END_FUNCTION name
        add rsp, FRAME_BYTES
        .cfi_adjust_cfa_offset -FRAME_BYTES
    .irp register, r15, r14, r13, r12, rbp, rbx
        pop \register
        .cfi_adjust_cfa_offset -8
    .endr
        ret
        .cfi_endproc
        .size \name, . - \name
.endm

// Runs `operation register, offset` on each limb of the window.
.macro EACH_LIMB operation
    .set offset_, 0
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15
        \operation \register, offset_
        .set offset_, offset_ + 8
    .endr
.endm
.macro CLEAR register, at
        xor \register, \register
.endm
.macro LOAD register, at
        mov \register, [rdi + \at]
.endm
.macro ACCUMULATE register, at
        adc \register, [rdi + \at]
.endm
.macro STORE register, at
        mov [rdi + \at], \register
.endm

// One product of a row. Its high half takes the register that the product before it has just
// read, so the window slides with no moves. Low halves ride the carry flag, and the old window
// rides the overflow flag.
.macro PRODUCT j, width, below, this, above
    .if \j < \width
        mulx \this, rax, [rsi + 8 * \j]
        adcx \below, rax
      .if \j + 1 < \width
        adox \this, \above
      .else
        adox \this, rbp
        adcx \this, rbp
      .endif
    .endif
.endm

// (window, rbx) = window + rdx * rsi[0, width), with the window's lowest limb already in rbx.
// Even with one more limb added, that fits in width + 1 limbs: no carry leaves the row.
.macro PRODUCTS width
        PRODUCT 0, \width, rbx, r8, r9
        PRODUCT 1, \width, r8, r9, r10
        PRODUCT 2, \width, r9, r10, r11
        PRODUCT 3, \width, r10, r11, r12
        PRODUCT 4, \width, r11, r12, r13
        PRODUCT 5, \width, r12, r13, r14
        PRODUCT 6, \width, r13, r14, r15
        PRODUCT 7, \width, r14, r15, rbp
.endm

// Adds rcx[i] * rsi[0, width) and rdi[i] to the window, and retires its lowest limb to rdi[i].
.macro ROW i, width
        mov rdx, [rcx + 8 * \i]
        mov rbx, [rdi + 8 * \i]
        xor ebp, ebp
        adox rbx, r8
        PRODUCTS \width
        mov [rdi + 8 * \i], rbx
.endm

.macro NEXT_BLOCK
        add rcx, 64
        add rdi, 64
.endm

// Runs the rest of a strip: rax - 1 blocks of eight rows.
.macro FINISH_STRIP
        dec rax
        jz 8f
        mov BLOCKS_LEFT, rax
7:      call eight_rows
        dec BLOCKS_LEFT
        jnz 7b
8:
.endm

// Zeroes BLOCKS blocks at rdi.
.macro CLEAR_SUM
        mov rax, BLOCKS
        mov rbx, rdi
        pxor xmm0, xmm0
9:
    .irp at, 0, 16, 32, 48
        movdqu [rbx + \at], xmm0
    .endr
        add rbx, 64
        dec rax
        jnz 9b
.endm

// Shared, so that the hot code fits the micro-op cache.
        .p2align 6
eight_rows:
        .cfi_startproc
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        ROW \i, 8
    .endr
        NEXT_BLOCK
        ret
        .cfi_endproc

BEGIN_FUNCTION RnsignMulxMultiply, rcx          // (rdi: t, rsi: a, rdx: b, rcx: n)
        mov OPERAND, rdx
        mov STRIP_SUM, rdi
        CLEAR_SUM
1:      mov rdi, STRIP_SUM
        mov rcx, OPERAND
        EACH_LIMB CLEAR
        call eight_rows
        mov rax, BLOCKS
        FINISH_STRIP
        EACH_LIMB STORE
        add rsi, 64
        add STRIP_SUM, 64
        dec STRIPS_LEFT
        jnz 1b
END_FUNCTION RnsignMulxMultiply

BEGIN_FUNCTION RnsignMulxSquare, rdx            // (rdi: t, rsi: a, rdx: n)
        mov OPERAND, rsi
        mov SUM, rdi
        mov STRIP_SUM, rdi
        CLEAR_SUM

        // The products a[i] a[j] with j < i. Each strip starts with its own triangle.
1:      mov rdi, STRIP_SUM
        mov rcx, rsi
        EACH_LIMB CLEAR
    .irp i, 1, 2, 3, 4, 5, 6, 7
        ROW \i, \i
    .endr
        NEXT_BLOCK
        mov rax, STRIPS_LEFT
        FINISH_STRIP
        EACH_LIMB STORE
        add rsi, 64
        add STRIP_SUM, 128
        dec STRIPS_LEFT
        jnz 1b

        // Double them on the carry flag, and add the squares on the overflow flag.
        mov rsi, OPERAND
        mov rdi, SUM
        mov rcx, BLOCKS
        xor ebp, ebp
2:
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        mov rdx, [rsi + 8 * \i]
        mulx rbx, rax, rdx
        mov r8, [rdi + 16 * \i]
        mov r9, [rdi + 16 * \i + 8]
        adcx r8, r8
        adox r8, rax
        adcx r9, r9
        adox r9, rbx
        mov [rdi + 16 * \i], r8
        mov [rdi + 16 * \i + 8], r9
    .endr
        lea rsi, [rsi + 64]                     // LEA and JRCXZ leave both flags alone.
        lea rdi, [rdi + 128]
        lea rcx, [rcx - 1]
        jrcxz 3f
        jmp 2b
3:
END_FUNCTION RnsignMulxSquare

BEGIN_FUNCTION RnsignMulxReduce, r8             // (rdi: r, rsi: t, rdx: m, rcx: -1/m, r8: n)
        mov RESULT, rdi
        mov STRIP_SUM, rsi
        mov OPERAND, rdx
        mov INVERSE, rcx
        mov CARRY, 0

        // Eight limbs of the quotient, each chosen to clear the window's lowest limb ...
1:      mov rdi, STRIP_SUM
        mov rsi, OPERAND
        EACH_LIMB LOAD
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        mov rbx, r8
        mov rdx, INVERSE
        imul rdx, r8
        mov [QUOTIENT + 8 * \i], rdx
        xor ebp, ebp
        PRODUCTS 8
    .endr
        // ... and then a strip of them against the rest of the modulus.
        mov rcx, rsi
        NEXT_BLOCK
        mov rsi, QUOTIENT
        mov rax, BLOCKS
        FINISH_STRIP
        mov rdx, CARRY
        neg rdx
        EACH_LIMB ACCUMULATE
        EACH_LIMB STORE
        mov edx, ebp
        adc edx, edx
        mov CARRY, rdx
        add STRIP_SUM, 64
        dec STRIPS_LEFT
        jnz 1b

        // r = upper half - carry * m. MULX serves as a mask that spares the flags.
        mov rsi, STRIP_SUM
        mov rdi, RESULT
        mov rcx, OPERAND
        mov r9, BLOCKS
        xor ebp, ebp
2:
    .irp at, 0, 8, 16, 24, 32, 40, 48, 56
        mulx rbx, rax, [rcx + \at]
        mov r8, [rsi + \at]
        sbb r8, rax
        mov [rdi + \at], r8
    .endr
        lea rsi, [rsi + 64]
        lea rdi, [rdi + 64]
        lea rcx, [rcx + 64]
        dec r9
        jnz 2b
END_FUNCTION RnsignMulxReduce

// r = a op b over n limbs; returns the carry or borrow.
.macro CARRY_CHAIN name, operation              // (rdi: r, rsi: a, rdx: b, rcx: n)
        .globl \name
        .hidden \name
        .type \name, @function
        .p2align 5
\name:
        .cfi_startproc
        endbr64
        shr rcx, 3
        xor eax, eax
1:
    .irp at, 0, 8, 16, 24, 32, 40, 48, 56
        mov r8, [rsi + \at]
        \operation r8, [rdx + \at]
        mov [rdi + \at], r8
    .endr
        lea rdi, [rdi + 64]
        lea rsi, [rsi + 64]
        lea rdx, [rdx + 64]
        dec rcx
        jnz 1b
        adc eax, eax
        ret
        .cfi_endproc
        .size \name, . - \name
.endm

CARRY_CHAIN RnsignMulxAdd, adc
CARRY_CHAIN RnsignMulxSubtract, sbb

        .section .note.GNU-stack, "", @progbits
