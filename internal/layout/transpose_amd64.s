#include "textflag.h"

// PAIR turns two columns of four rows at SI into two rows at DI.
#define PAIR(offset, first, second) \
	VMOVUPD     offset(SI), X0;                \
	VMOVUPD     offset(SI)(R9*1), X1;          \
	VINSERTF128 $1, offset(SI)(R9*2), Y0, Y0;  \
	VINSERTF128 $1, offset(SI)(R11*1), Y1, Y1; \
	VUNPCKLPD   Y1, Y0, Y2;                    \
	VUNPCKHPD   Y1, Y0, Y3;                    \
	VMOVUPD     Y2, first;                     \
	VMOVUPD     Y3, second

// func transpose(dst, src *byte, dstStep, srcStep, rows, columns int)
TEXT ·transpose(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), AX
	MOVQ src+8(FP), BX
	MOVQ dstStep+16(FP), R8
	MOVQ srcStep+24(FP), R9
	MOVQ columns+40(FP), DX
	LEAQ (R8)(R8*2), R10
	LEAQ (R9)(R9*2), R11

fourColumns:
	MOVQ AX, DI
	MOVQ BX, SI
	MOVQ rows+32(FP), CX

fourRows:
	PAIR(0, (DI), (DI)(R8*1))
	PAIR(16, (DI)(R8*2), (DI)(R10*1))
	ADDQ $32, DI
	LEAQ (SI)(R9*4), SI
	SUBQ $4, CX
	JNZ  fourRows

	LEAQ (AX)(R8*4), AX
	ADDQ $32, BX
	SUBQ $4, DX
	JNZ  fourColumns
	VZEROUPPER
	RET
