package watch

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// The program runs at each context switch, while the outgoing thread is still current.
//
// A watched thread that leaves its CPU ready to run takes one of that CPU's seats.
// Whoever leaves the CPU from then on is charged the time that it ran, once for each
// seat. When the thread runs again, on any CPU, its seat gets that time as its end, and
// the seat's own CPU settles and frees it at its next switch. So only a seat's end is
// ever written by another CPU. A switch on a CPU with no seat taken records nothing.
const tracepoint = "sched_switch"

// The maps.
const (
	watched = "watched" // The set of the ranks' process ids.
	seats   = "seats"   // seatsPerCPU for each CPU in turn.
	seated  = "seated"  // A seat's index by the address of its thread, which is never read.
	charges = "charges" // Nanoseconds by charge.
)

// A thread that finds no free seat goes unrecorded.
const seatsPerCPU = 32

// A new charge that finds no room goes to the one that has only its victim.
const chargesPerRank, mostCharges = 4096, 1 << 16

// A charge says whose time was taken, and by whom.
type charge struct {
	Victim, PID uint32
	Thread      [16]byte
}

// The tracepoint's arguments, of which Linux 5.18 brought the last.
const argPreempted, argPrevious, argNext, argState = 0, 8, 16, 24

// A seat has the time up to which it is settled, its end or zero, and its thread's
// process id, which is zero while it is free.
const seatSince, seatEnd, seatVictim, seatSize = 0, 8, 16, 24

// The program's variables, as offsets from the frame pointer.
const (
	varThread   = -8  // A key of seated.
	varIndex    = -12 // The seat at hand.
	varFree     = -16 // A free seat's index, plus one.
	varCharge   = -40 // A charge on the current thread.
	varPID      = varCharge + 4
	varName     = varCharge + 8
	varOverflow = -64 // A charge on nobody.
	varZero     = -72
	varTime     = -80 // What is to be charged.
	varIDs      = -88 // A struct bpf_pidns_info.
)

// These registers survive calls.
const regArgs, regNow, regLeft, regSeat, frame = asm.R6, asm.R7, asm.R8, asm.R9, asm.RFP

// A namespace is a PID name space, by the kernel's own numbers for its file.
type namespace struct{ device, inode uint64 }

func describe(ranks, cpus int, ns namespace) *ebpf.CollectionSpec {
	allSeats := uint32(cpus * seatsPerCPU)
	return &ebpf.CollectionSpec{
		Maps: map[string]*ebpf.MapSpec{
			watched: {Type: ebpf.Hash, KeySize: 4, ValueSize: 4, MaxEntries: uint32(ranks)},
			seats:   {Type: ebpf.Array, KeySize: 4, ValueSize: seatSize, MaxEntries: allSeats},
			seated:  {Type: ebpf.Hash, KeySize: 8, ValueSize: 4, MaxEntries: allSeats},
			charges: {Type: ebpf.Hash, KeySize: uint32(binary.Size(charge{})), ValueSize: 8, MaxEntries: uint32(min(ranks*chargesPerRank, mostCharges))},
		},
		Programs: map[string]*ebpf.ProgramSpec{tracepoint: {
			Name: "gompi_noise", Type: ebpf.RawTracepoint, License: "MIT",
			Instructions: slices.Concat(begin(), identify(ns), resumeNext(), settleSeats(), seatPrevious()),
		}},
	}
}

// code is a piece of the program.
type code = asm.Instructions

func begin() code {
	c := code{
		asm.Mov.Reg(regArgs, asm.R1),
		asm.FnKtimeGetNs.Call(),
		asm.Mov.Reg(regNow, asm.R0),
		asm.Mov.Imm(asm.R0, 0),
	}
	for offset := int16(varIDs); offset < 0; offset += 8 {
		c = append(c, asm.StoreMem(frame, offset, asm.R0, asm.DWord))
	}
	return c
}

// identify sets varPID and varName. Outside the first name space, the id of a process
// of any other is zero.
func identify(ns namespace) code {
	const firstNamespace = 0xeffffffc // PROC_PID_INIT_INO
	id := code{asm.FnGetCurrentPidTgid.Call(), asm.RSh.Imm(asm.R0, 32)}
	if ns.inode != firstNamespace {
		id = slices.Concat(
			code{asm.LoadImm(asm.R1, int64(ns.device), asm.DWord), asm.LoadImm(asm.R2, int64(ns.inode), asm.DWord)},
			point(asm.R3, varIDs),
			code{asm.Mov.Imm(asm.R4, 8), asm.FnGetNsCurrentPidTgid.Call(), asm.LoadMem(asm.R0, frame, varIDs+4, asm.Word)},
		)
	}
	return slices.Concat(
		id,
		code{asm.StoreMem(frame, varPID, asm.R0, asm.Word)},
		point(asm.R1, varName),
		code{asm.Mov.Imm(asm.R2, int32(len(charge{}.Thread))), asm.FnGetCurrentComm.Call()},
	)
}

// resumeNext ends the seat of the incoming thread, if it has one.
func resumeNext() code {
	return slices.Concat(
		move(frame, varThread, regArgs, argNext, asm.DWord),
		find(seated, varThread, "settle"),
		move(frame, varIndex, asm.R0, 0, asm.Word),
		call(asm.FnMapDeleteElem, seated, varThread),
		find(seats, varIndex, "settle"),
		code{asm.StoreMem(asm.R0, seatEnd, regNow, asm.DWord)},
	)
}

// settleSeats charges the outgoing thread for each of this CPU's seats, frees those that
// have ended, and sets varFree.
func settleSeats() code {
	return slices.Concat(
		code{
			asm.FnGetSmpProcessorId.Call().WithSymbol("settle"),
			asm.Mul.Imm(asm.R0, seatsPerCPU),
			asm.StoreMem(frame, varIndex, asm.R0, asm.Word),
			asm.Mov.Imm(regLeft, seatsPerCPU),
		},
		label("seat", find(seats, varIndex, "exit")),
		code{
			asm.Mov.Reg(regSeat, asm.R0),
			asm.LoadMem(asm.R1, regSeat, seatVictim, asm.Word),
			asm.JEq.Imm(asm.R1, 0, "next"),
			asm.StoreMem(frame, varCharge, asm.R1, asm.Word),
			asm.StoreMem(frame, varOverflow, asm.R1, asm.Word),
			asm.Mov.Reg(asm.R2, regNow),
			asm.LoadMem(asm.R3, regSeat, seatEnd, asm.DWord),
			asm.JEq.Imm(asm.R3, 0, "measure"),
			asm.Mov.Reg(asm.R2, asm.R3),
			asm.StoreImm(regSeat, seatVictim, 0, asm.Word),

			asm.LoadMem(asm.R3, regSeat, seatSince, asm.DWord).WithSymbol("measure"),
			asm.StoreMem(regSeat, seatSince, regNow, asm.DWord),
			asm.Sub.Reg(asm.R2, asm.R3),
			asm.JSLE.Imm(asm.R2, 0, "next"), // The end came too late for the last switch.
			asm.StoreMem(frame, varTime, asm.R2, asm.DWord),
			asm.LoadMem(asm.R3, frame, varPID, asm.Word),
			asm.JEq.Reg(asm.R1, asm.R3, "next"), // A process is no intruder on itself.
		},
		addCharge(),
		code{
			asm.LoadMem(asm.R0, frame, varIndex, asm.Word).WithSymbol("next"),
			asm.Add.Imm(asm.R0, 1),
			asm.StoreMem(frame, varIndex, asm.R0, asm.Word),
			asm.LoadMem(asm.R1, regSeat, seatVictim, asm.Word),
			asm.JNE.Imm(asm.R1, 0, "count"),
			asm.StoreMem(frame, varFree, asm.R0, asm.Word),
			asm.Sub.Imm(regLeft, 1).WithSymbol("count"),
			asm.JNE.Imm(regLeft, 0, "seat"),
		},
	)
}

// addCharge adds varTime to varCharge.
func addCharge() code {
	return slices.Concat(
		call(asm.FnMapLookupElem, charges, varCharge),
		code{asm.JNE.Imm(asm.R0, 0, "add")},
		update(charges, varCharge, varZero, ebpf.UpdateNoExist),
		call(asm.FnMapLookupElem, charges, varCharge),
		code{asm.JNE.Imm(asm.R0, 0, "add")},
		find(charges, varOverflow, "next"),
		code{asm.LoadMem(asm.R1, frame, varTime, asm.DWord).WithSymbol("add"), asm.StoreXAdd(asm.R0, asm.R1, asm.DWord)},
	)
}

// seatPrevious gives the outgoing thread a seat, if it is watched and ready to run.
func seatPrevious() code {
	return slices.Concat(
		code{
			asm.LoadMem(asm.R0, regArgs, argPreempted, asm.DWord),
			asm.JNE.Imm(asm.R0, 0, "ready"),
			asm.LoadMem(asm.R0, regArgs, argState, asm.DWord),
			asm.JNE.Imm(asm.R0, 0, "exit"), // Zero is TASK_RUNNING.
		},
		label("ready", find(watched, varPID, "exit")),
		code{
			asm.LoadMem(asm.R0, frame, varFree, asm.Word),
			asm.JEq.Imm(asm.R0, 0, "exit"),
			asm.Sub.Imm(asm.R0, 1),
			asm.StoreMem(frame, varIndex, asm.R0, asm.Word),
		},
		find(seats, varIndex, "exit"),
		code{asm.Mov.Reg(regSeat, asm.R0)},
		move(frame, varThread, regArgs, argPrevious, asm.DWord),
		update(seated, varThread, varIndex, ebpf.UpdateAny),
		code{asm.JNE.Imm(asm.R0, 0, "exit"), asm.StoreMem(regSeat, seatSince, regNow, asm.DWord)},
		move(regSeat, seatEnd, frame, varZero, asm.DWord),
		move(regSeat, seatVictim, frame, varPID, asm.Word),
		code{asm.Mov.Imm(asm.R0, 0).WithSymbol("exit"), asm.Return()},
	)
}

func label(name string, c code) code {
	c[0] = c[0].WithSymbol(name)
	return c
}

// point makes r the address of a variable.
func point(r asm.Register, variable int32) code {
	return code{asm.Mov.Reg(r, frame), asm.Add.Imm(r, variable)}
}

// move copies from memory to memory, through R1.
func move(dst asm.Register, to int16, src asm.Register, from int16, size asm.Size) code {
	return code{asm.LoadMem(asm.R1, src, from, size), asm.StoreMem(dst, to, asm.R1, size)}
}

// call calls a helper with a map and a variable as its key.
func call(helper asm.BuiltinFunc, name string, key int32) code {
	return slices.Concat(code{asm.LoadMapPtr(asm.R1, 0).WithReference(name)}, point(asm.R2, key), code{helper.Call()})
}

// find leaves the address of a key's value in R0, or else jumps.
func find(name string, key int32, absent string) code {
	return append(call(asm.FnMapLookupElem, name, key), asm.JEq.Imm(asm.R0, 0, absent))
}

// update stores one variable under another, and leaves zero in R0 if it has.
func update(name string, key, value int32, flags ebpf.MapUpdateFlags) code {
	return slices.Concat(point(asm.R3, value), code{asm.Mov.Imm(asm.R4, int32(flags))}, call(asm.FnMapUpdateElem, name, key))
}
