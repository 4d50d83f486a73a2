#include "go_asm.h"
#include "textflag.h"

// func runLoop(loop int, dst, a, b unsafe.Pointer, bytes uintptr)
TEXT ·runLoop(SB), NOSPLIT, $0-40
	MOVQ loop+0(FP), AX
	MOVQ dst+8(FP), DI
	MOVQ a+16(FP), SI
	MOVQ b+24(FP), DX
	MOVQ bytes+32(FP), CX
	CMPQ CX, $const_pieceSize
	JA   long
	LEAQ table<>(SB), BX
	MOVQ (BX)(AX*8), BX
	XORL AX, AX
	JMP  BX

long:
	JMP ·inPieces(SB)

// An operator sets Y0 to Y0 ∘ Y1, and may use Y1 to Y3. Of two NaNs, arithmetic
// keeps the one in Y0.
#define ONE(instruction) instruction Y1, Y0, Y0

// The even bytes are the low halves of the words' products.
#define PROD8 \
	VPMULLW Y1, Y0, Y2; \
	VPSLLW  $8, Y2, Y2; \
	VPSRLW  $8, Y2, Y2; \
	VPSRLW  $8, Y0, Y0; \
	VPSRLW  $8, Y1, Y1; \
	VPMULLW Y1, Y0, Y0; \
	VPSLLW  $8, Y0, Y0; \
	VPOR    Y2, Y0, Y0

#define PROD64 \
	VPSRLQ   $32, Y0, Y2; \
	VPSRLQ   $32, Y1, Y3; \
	VPMULUDQ Y1, Y2, Y2;  \
	VPMULUDQ Y0, Y3, Y3;  \
	VPADDQ   Y3, Y2, Y2;  \
	VPSLLQ   $32, Y2, Y2; \
	VPMULUDQ Y1, Y0, Y0;  \
	VPADDQ   Y2, Y0, Y0

// These take Y1 where x > y. Unsigned order is the reverse of signed order where
// the top bits differ.
#define PICKI64(x, y) \
	VPCMPGTQ  y, x, Y2; \
	VBLENDVPD Y2, Y1, Y0, Y0

#define PICKU64(x, y) \
	VPCMPGTQ  y, x, Y2;   \
	VPXOR     Y1, Y0, Y3; \
	VPXOR     Y3, Y2, Y2; \
	VBLENDVPD Y2, Y1, Y0, Y0

// The instruction picks its second operand of two zeros, so it runs both ways and
// merge settles the sign. Then a NaN in Y1, and one in Y0, replaces the result.
#define PICKFLOAT(pick, merge, compare, blend) \
	pick    Y1, Y0, Y2;     \
	pick    Y0, Y1, Y3;     \
	merge   Y3, Y2, Y2;     \
	compare $3, Y1, Y1, Y3; \
	blend   Y3, Y1, Y2, Y2; \
	compare $3, Y0, Y0, Y3; \
	blend   Y3, Y0, Y2, Y0

#define STEP(operator, move, x, y, offset) \
	move offset(SI)(AX*1), x; \
	move offset(DX)(AX*1), y; \
	operator;                 \
	move x, offset(DI)(AX*1)

// PART and SCRAP do the part of a length that one of its bits stands for.
#define PART(operator, size, move, x, y, skip) \
	TESTB $size, CX;               \
	JZ    skip;                    \
	STEP(operator, move, x, y, 0); \
	ADDQ  $size, AX;               \
skip:

#define SCRAP(operator, size, insert, extract, skip) \
	TESTB   $size, CX;              \
	JZ      skip;                   \
	insert  $0, (SI)(AX*1), X0, X0; \
	insert  $0, (DX)(AX*1), X1, X1; \
	operator;                       \
	extract $0, X0, (DI)(AX*1);     \
	ADDQ    $size, AX;              \
skip:

#define ENTRY(name, number) \
DATA table<>+((number)*8)(SB)/8, $name(SB); \
TEXT name(SB), NOSPLIT, $0

// REST does the CX bytes from SI and DX to DI that lie beyond the offset AX.
#define REST(operator) \
	MOVQ  CX, BX;                                  \
	ANDQ  $-64, BX;                                \
	CMPQ  AX, BX;                                  \
	JAE   no64;                                    \
line:                                              \
	STEP(operator, VMOVDQU, Y0, Y1, 0);            \
	STEP(operator, VMOVDQU, Y0, Y1, 32);           \
	ADDQ  $64, AX;                                 \
	CMPQ  AX, BX;                                  \
	JB    line;                                    \
no64:                                              \
	PART(operator, 32, VMOVDQU, Y0, Y1, no32)      \
	PART(operator, 16, VMOVDQU, X0, X1, no16)      \
	TESTB $15, CX;                                 \
	JNZ   scraps;                                  \
	VZEROUPPER;                                    \
	RET;                                           \
scraps:                                            \
	PART(operator, 8, VMOVQ, X0, X1, no8)          \
	PART(operator, 4, VMOVD, X0, X1, no4)          \
	SCRAP(operator, 2, VPINSRW, VPEXTRW, no2)      \
	SCRAP(operator, 1, VPINSRB, VPEXTRB, no1)      \
	VZEROUPPER;                                    \
	RET

#define LOOP(name, number, operator) \
	ENTRY(name, number); \
	REST(operator)

// WIDE is LOOP for one instruction, which takes a whole cache line where it can.
#define WIDE(name, number, instruction) \
	ENTRY(name, number);           \
	CMPQ        CX, $256;          \
	JAE         many;              \
rest:                              \
	REST(ONE(instruction));        \
many:                              \
	CMPB        ·hasWide(SB), $0;  \
	JE          rest;              \
	MOVQ        CX, BX;            \
	ANDQ        $-256, BX;         \
	PCALIGN     $32;               \
wide:                              \
	VMOVDQU64   (SI)(AX*1), Z0;    \
	instruction (DX)(AX*1), Z0, Z0; \
	VMOVDQU64   Z0, (DI)(AX*1);    \
	ADDQ        $64, AX;           \
	CMPQ        AX, BX;            \
	JB          wide;              \
	JMP         rest

WIDE(sumI8<>, const_opSum+const_laneI8, VPADDB)
WIDE(sumI16<>, const_opSum+const_laneI16, VPADDW)
WIDE(sumI32<>, const_opSum+const_laneI32, VPADDD)
WIDE(sumI64<>, const_opSum+const_laneI64, VPADDQ)
WIDE(sumF32<>, const_opSum+const_laneF32, VADDPS)
WIDE(sumF64<>, const_opSum+const_laneF64, VADDPD)

LOOP(prodI8<>, const_opProd+const_laneI8, PROD8)
WIDE(prodI16<>, const_opProd+const_laneI16, VPMULLW)
WIDE(prodI32<>, const_opProd+const_laneI32, VPMULLD)
LOOP(prodI64<>, const_opProd+const_laneI64, PROD64)
WIDE(prodF32<>, const_opProd+const_laneF32, VMULPS)
WIDE(prodF64<>, const_opProd+const_laneF64, VMULPD)

WIDE(minI8<>, const_opMin+const_laneI8, VPMINSB)
WIDE(minI16<>, const_opMin+const_laneI16, VPMINSW)
WIDE(minI32<>, const_opMin+const_laneI32, VPMINSD)
LOOP(minI64<>, const_opMin+const_laneI64, PICKI64(Y0, Y1))
LOOP(minF32<>, const_opMin+const_laneF32, PICKFLOAT(VMINPS, VPOR, VCMPPS, VBLENDVPS))
LOOP(minF64<>, const_opMin+const_laneF64, PICKFLOAT(VMINPD, VPOR, VCMPPD, VBLENDVPD))
WIDE(minU8<>, const_opMin+const_laneU8, VPMINUB)
WIDE(minU16<>, const_opMin+const_laneU16, VPMINUW)
WIDE(minU32<>, const_opMin+const_laneU32, VPMINUD)
LOOP(minU64<>, const_opMin+const_laneU64, PICKU64(Y0, Y1))

WIDE(maxI8<>, const_opMax+const_laneI8, VPMAXSB)
WIDE(maxI16<>, const_opMax+const_laneI16, VPMAXSW)
WIDE(maxI32<>, const_opMax+const_laneI32, VPMAXSD)
LOOP(maxI64<>, const_opMax+const_laneI64, PICKI64(Y1, Y0))
LOOP(maxF32<>, const_opMax+const_laneF32, PICKFLOAT(VMAXPS, VPAND, VCMPPS, VBLENDVPS))
LOOP(maxF64<>, const_opMax+const_laneF64, PICKFLOAT(VMAXPD, VPAND, VCMPPD, VBLENDVPD))
WIDE(maxU8<>, const_opMax+const_laneU8, VPMAXUB)
WIDE(maxU16<>, const_opMax+const_laneU16, VPMAXUW)
WIDE(maxU32<>, const_opMax+const_laneU32, VPMAXUD)
LOOP(maxU64<>, const_opMax+const_laneU64, PICKU64(Y1, Y0))

WIDE(and<>, const_opAnd, VANDPD)
WIDE(or<>, const_opOr, VORPD)
WIDE(xor<>, const_opXor, VXORPD)

GLOBL table<>(SB), RODATA, $(const_loops*8)
