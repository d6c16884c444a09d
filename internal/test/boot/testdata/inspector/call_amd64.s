#include "textflag.h"

// func ioUringSetup32() int32
TEXT ·ioUringSetup32(SB), NOSPLIT, $0-4
	MOVL $425, AX
	XORL BX, BX
	XORL CX, CX
	INT  $0x80
	MOVL AX, ret+0(FP)
	RET
