//go:build linux

#include "textflag.h"

// Ordinary stores keep their order, but not with those to write-combining
// memory, which only SFENCE or a locked instruction brings into line.

// func acquire()
TEXT ·acquire(SB), NOSPLIT, $0-0
	LFENCE
	RET

// func publish(record *uint32, value uint32)
TEXT ·publish(SB), NOSPLIT, $0-12
	MOVQ   record+0(FP), BX
	MOVL   value+8(FP), AX
	BSWAPL AX
	MOVL   AX, (BX)
	RET

// func knock(record *uint32, value uint32, register *byte, word uint64)
TEXT ·knock(SB), NOSPLIT, $0-32
	MOVQ   record+0(FP), BX
	MOVL   value+8(FP), AX
	MOVQ   register+16(FP), DI
	MOVQ   word+24(FP), DX
	BSWAPL AX
	BSWAPQ DX
	MOVL   AX, (BX)
	SFENCE
	MOVQ   DX, (DI)
	SFENCE
	RET

#define COPY(offset) \
	MOVQ offset(SI)(DX*1), AX; \
	MOVQ AX, offset(DI)

// func flame(record *uint32, value uint32, register *byte, ring []block, first, count int)
TEXT ·flame(SB), NOSPLIT, $0-64
	MOVQ   record+0(FP), BX
	MOVL   value+8(FP), AX
	MOVQ   register+16(FP), DI
	MOVQ   ring_base+24(FP), SI
	MOVQ   ring_len+32(FP), R8
	MOVQ   first+48(FP), DX
	MOVQ   count+56(FP), CX
	SHLQ   $6, DX
	SHLQ   $6, R8
	DECQ   R8
	BSWAPL AX
	MOVL   AX, (BX)
	SFENCE

next:
	COPY(0)
	COPY(8)
	COPY(16)
	COPY(24)
	COPY(32)
	COPY(40)
	COPY(48)
	COPY(56)
	ADDQ $64, DI
	ADDQ $64, DX
	ANDQ R8, DX
	DECQ CX
	JNZ  next
	SFENCE
	RET
