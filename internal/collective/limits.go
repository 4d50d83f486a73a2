package collective

// The sizes, in bytes, up to which an operation saves messages and not bytes.
const (
	shortBcast  = 16 << 10
	shortReduce = 16 << 10
	// shortAllgather bounds all blocks together, and the others one.
	shortAllgather = 16 << 10
	shortAlltoall  = 256
	shortBlock     = 2 << 10
	// From longBlock, a rank has one block under way at a time.
	longBlock = 128 << 10
	// On a board, directReduce bounds the operands that each rank reduces for itself,
	// all together. From contestFrom, messages may be faster.
	directReduce = 32 << 10
	contestFrom  = 32 << 10
	// Up to swapMost, a rank takes even its own block from the board.
	swapMost = 512
)

// Long operations work in steps, which bound their scratch memory.
const (
	// reduceSegment and alltoallPieces are the bytes of a step, for all peers.
	reduceSegment  = 1 << 20
	alltoallPieces = 8 << 20
	// leastPiece is the least that a step has for one peer.
	leastPiece = 32 << 10
)
