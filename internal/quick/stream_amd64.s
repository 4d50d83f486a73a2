#include "textflag.h"

// func streamLines(dst, src, next []byte)
TEXT ·streamLines(SB), NOSPLIT, $0-72
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	MOVQ next_base+48(FP), BX

line:
	PREFETCHT1 (BX)
	MOVOU  (SI), X0
	MOVOU  16(SI), X1
	MOVOU  32(SI), X2
	MOVOU  48(SI), X3
	MOVNTO X0, (DI)
	MOVNTO X1, 16(DI)
	MOVNTO X2, 32(DI)
	MOVNTO X3, 48(DI)
	ADDQ   $64, SI
	ADDQ   $64, DI
	ADDQ   $64, BX
	SUBQ   $64, CX
	JNZ    line
	SFENCE
	RET
