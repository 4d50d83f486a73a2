#include "textflag.h"

// The assembler does not know this instruction.
#define PREFETCHW_AX BYTE $0x0f; BYTE $0x0d; BYTE $0x08

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func Claim(p *uint32)
TEXT ·Claim(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), AX
	PREFETCHW_AX
	RET

// func ClaimAll(b []byte)
TEXT ·ClaimAll(SB), NOSPLIT, $0-24
	MOVQ b_base+0(FP), AX
	MOVQ b_len+8(FP), BX
	ADDQ AX, BX

next:
	PREFETCHW_AX
	ADDQ $64, AX
	CMPQ AX, BX
	JB   next
	RET
