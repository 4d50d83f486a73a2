package doctor

import "golang.org/x/sys/unix"

func (s specimen) read() error {
	_, err := unix.ProcessVMReadv(s.pid, []unix.Iovec{{Base: new(byte), Len: 1}}, []unix.RemoteIovec{{Base: s.address, Len: 1}}, 0)
	return err
}
