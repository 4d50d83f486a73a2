//go:build linux

#include "textflag.h"

// The adapter is in the outer shareable domain.
#define OSHLD $0x1
#define OSHST $0x2
#define OSH   $0x3
#define ST    $0xe

// func acquire()
TEXT ·acquire(SB), NOSPLIT, $0-0
	DMB OSHLD
	RET

// func publish(record *uint32, value uint32)
TEXT ·publish(SB), NOSPLIT, $0-12
	MOVD  record+0(FP), R0
	MOVWU value+8(FP), R1
	REVW  R1, R1
	DMB   OSH
	MOVW  R1, (R0)
	RET

// func knock(record *uint32, value uint32, register *byte, word uint64)
TEXT ·knock(SB), NOSPLIT, $0-32
	MOVD  record+0(FP), R0
	MOVWU value+8(FP), R1
	MOVD  register+16(FP), R2
	MOVD  word+24(FP), R3
	REVW  R1, R1
	REV   R3, R3
	DMB   OSHST
	MOVW  R1, (R0)
	DSB   ST
	MOVD  R3, (R2)
	DSB   ST
	RET

// func flame(record *uint32, value uint32, register *byte, ring []block, first, count int)
TEXT ·flame(SB), NOSPLIT, $0-64
	MOVD  record+0(FP), R0
	MOVWU value+8(FP), R1
	MOVD  register+16(FP), R2
	MOVD  ring_base+24(FP), R3
	MOVD  ring_len+32(FP), R4
	MOVD  first+48(FP), R5
	MOVD  count+56(FP), R6
	SUB   $1, R4
	REVW  R1, R1
	DMB   OSHST
	MOVW  R1, (R0)
	DSB   ST

next:
	// One instruction for a block gives it the best chance to leave in one piece.
	ADD  R5<<6, R3, R7
	VLD4 (R7), [V0.D2, V1.D2, V2.D2, V3.D2]
	VST4 [V0.D2, V1.D2, V2.D2, V3.D2], (R2)
	ADD  $64, R2
	ADD  $1, R5
	AND  R4, R5
	SUB  $1, R6
	CBNZ R6, next
	DSB  ST
	RET
