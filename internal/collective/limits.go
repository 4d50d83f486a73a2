package collective

// A limit is a size in bytes, for cheap messages and for those that cost system calls.
// One of the latter takes about as long as 32 KiB more in another.
type limit struct{ cheap, dear int }

// The sizes up to which an operation saves messages and not bytes.
var (
	shortBcast  = limit{16 << 10, 64 << 10}
	shortReduce = limit{16 << 10, 64 << 10}
	// shortPair is that of two ranks that reduce, and so would move no fewer bytes.
	shortPair = limit{16 << 10, 256 << 10}
	// shortAllgather bounds all blocks together, and shortAlltoall one.
	shortAllgather = limit{16 << 10, 64 << 10}
	shortAlltoall  = limit{256, 2 << 10}
	// longestRider is that of one block, which fits a notice where messages are cheap.
	longestRider = limit{len(notice{}.inline) - word, 1 << 10}
	// pipePiece bounds a piece of a pipeline, and scanPiece is the least of a scan's.
	pipePiece = limit{256 << 10, 1 << 20}
	scanPiece = limit{leastPiece, 512 << 10}
)

const (
	// Up to shortBlock, blocks are worth forwarding.
	shortBlock = 2 << 10
	// allRiders bounds the room for the riders of all ranks.
	allRiders = 8 << 10
	// From longBlock, a rank has one block under way at a time.
	longBlock = 128 << 10
)

// The limits on a board.
const (
	// directReduce bounds the operands that each rank reduces for itself, all together,
	// and directScan those of a scan. From contestFrom, messages may be faster.
	directReduce = 32 << 10
	directScan   = 16 << 10
	contestFrom  = 32 << 10
	// Up to rootReduce, a root reduces any number of operands by itself.
	rootReduce = 128 << 10
	// Up to swapMost, a rank takes even its own block from the board.
	swapMost = 512
)

// Long operations work in steps, which bound their scratch memory.
const (
	// reduceSegment and alltoallPieces are the bytes of a step, for all peers.
	reduceSegment  = 1 << 20
	alltoallPieces = 8 << 20
	// treePiece is that of a tree within a host, whose ranks share its cache.
	treePiece = 512 << 10
	// leastPiece is the least that a step has for one peer.
	leastPiece = 32 << 10
)
