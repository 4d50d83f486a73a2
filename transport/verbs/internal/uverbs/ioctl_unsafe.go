//go:build linux

package uverbs

import (
	"encoding/binary"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// Bytes returns the memory of *p, which holds no pointers.
func Bytes[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

// A frame is all the memory that the kernel sees of one command. Commands
// carry addresses as integers, which would go stale if they led to a stack.
type frame struct {
	hdr   ioctlHdr
	attrs [5]attr
	data  [4][256]byte
	pin   runtime.Pinner
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// invoke runs one command. It goes through the ioctl, because the kernel
// refuses write on this descriptor once a thread's credentials have changed.
func (c *Context) invoke(cmd command, in, out []byte, driver Private) error {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	f.pin.Pin(f)
	defer f.pin.Unpin()

	attrs := append(f.attrs[:0], attr{AttrID: attrWriteCmd, Len: 8, Flags: attrMandatory, Data: uint64(cmd)})
	for i, part := range [...]struct {
		id    uint16
		bytes []byte
		input bool
	}{{attrCoreIn, in, true}, {attrDriverIn, driver.In, true}, {attrCoreOut, out, false}, {attrDriverOut, driver.Out, false}} {
		if len(part.bytes) == 0 {
			continue
		}
		data := f.data[i][:len(part.bytes)]
		clear(f.data[i][:8])
		copy(data, part.bytes)
		a := attr{AttrID: part.id, Len: uint16(len(data)), Flags: attrMandatory, Data: provider.Address(data)}
		if part.input && len(data) <= 8 {
			a.Data = binary.NativeEndian.Uint64(data[:8])
		}
		attrs = append(attrs, a)
	}
	f.hdr = ioctlHdr{
		Length:   uint16(unsafe.Sizeof(f.hdr) + uintptr(len(attrs))*unsafe.Sizeof(attr{})),
		ObjectID: objectDevice, MethodID: methodInvokeWrite,
		NumAttrs: uint16(len(attrs)), DriverID: c.driver,
	}
	if err := c.node.Ioctl(provider.Address(Bytes(&f.hdr))); err != nil {
		return err
	}
	copy(out, f.data[2][:])
	copy(driver.Out, f.data[3][:])
	return nil
}

// A doorbell is a ready-made command in the form that write takes, which the
// kernel decodes faster than the ioctl's. It is pinned while it is in use.
type doorbell struct {
	hdr      cmdHdr
	command  postSend
	response postSendResp
	pin      runtime.Pinner
}

func newDoorbell(command postSend) *doorbell {
	d := &doorbell{command: command}
	d.pin.Pin(d)
	d.hdr = cmdHdr{Command: cmdPostSend, InWords: uint16(doorbellSize / 4), OutWords: uint16(unsafe.Sizeof(d.response) / 4)}
	d.command.Response = provider.Address(Bytes(&d.response))
	return d
}

const doorbellSize = unsafe.Sizeof(cmdHdr{}) + unsafe.Sizeof(postSend{})

// ring keeps the goroutine's processor: handing that to Go's scheduler and
// getting it back can take longer than the command.
func (d *doorbell) ring(fd file) bool {
	_, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(d)), doorbellSize)
	return errno == 0
}
