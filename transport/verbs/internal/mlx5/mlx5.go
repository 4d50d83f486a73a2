//go:build linux

package mlx5

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/uverbs"
)

type adapter struct {
	*uverbs.Context
	caps allocContextResp
	page []byte // The doorbell page. It is never read.
	// registers is indexed as the kernel numbers them.
	registers []register
}

// A register is where sends are announced, in its two halves by turns. A half
// takes either a request's first word, or all of a request that fits, which
// saves the adapter the trip to fetch it. The vendor calls that BlueFlame.
type register struct {
	at   int // The next half's offset in the page.
	half int // Zero if the processor cannot combine writes.
}

// Open opens a port of node, which it takes over even if it fails.
func Open(node uverbs.Node, port uint8, notify provider.Notify) (provider.Adapter, error) {
	a := new(adapter)
	// The kernel rounds the registers up to one page.
	want := allocContext{TotalNumBfregs: usablePerUAR, MaxCQEVersion: 1, LibCaps: smallUARs}
	var err error
	a.Context, err = uverbs.Open(node, port, uverbs.Driver{
		ID:      driverID,
		Context: uverbs.Private{In: uverbs.Bytes(&want), Out: uverbs.Bytes(&a.caps)},
		PD:      uverbs.Private{Out: uverbs.Bytes(&allocPDResp{})},
	}, notify)
	if err != nil {
		return nil, err
	}
	if err := a.init(); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *adapter) init() (err error) {
	size, uars, page := int(a.caps.BfRegSize), int(a.caps.TotBfregs/usablePerUAR), os.Getpagesize()
	switch {
	case a.caps.CQEVersion != 1:
		return errors.New("the native provider needs a ConnectX-4 or later; build with -tags ibverbs for older adapters")
	case uars*uarSize > page, size&(size-1) != 0, size%(2*blockSize) != 0, sendRegisters+usablePerUAR*size > uarSize:
		return fmt.Errorf("the kernel offers %d doorbell registers of %d bytes, which the native provider does not know", a.caps.TotBfregs, size)
	}
	kind := mapCombining
	if size == 0 {
		kind = mapUncached
	}
	if a.page, err = a.Map(uint64(kind<<8*page), page); err != nil {
		return fmt.Errorf("map the doorbell page: %w", err)
	}
	a.registers = make([]register, uars*registersPerUAR)
	for i := range a.registers {
		a.registers[i] = register{at: i/registersPerUAR*uarSize + sendRegisters + i%registersPerUAR*size, half: size / 2}
	}
	return nil
}

func (a *adapter) Close() error { return errors.Join(unmap(a.page), a.Context.Close()) }

func unmap(mem []byte) error {
	if mem == nil {
		return nil
	}
	return os.NewSyscallError("munmap", unix.Munmap(mem))
}
