//go:build linux

package mlx5test

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"
)

var native = binary.NativeEndian

// A Command is one that the kernel has carried out, with each field of its
// input and the sizes of its parts.
type Command struct {
	Name   string
	Fields map[string]string
}

// Commands returns the commands since it was last called.
func (d *Device) Commands() (commands []Command) {
	d.locked(func() { commands, d.commands = d.commands, nil })
	return commands
}

func (d *Device) log(name string, describe func(fields map[string]string)) {
	if d.options.Record {
		c := Command{name, map[string]string{}}
		describe(c.Fields)
		d.commands = append(d.commands, c)
	}
}

// A call holds the parts of a command. Outputs start as zeros.
type call struct{ in, driverIn, out, driverOut []byte }

type handler func(*Device, call) error

// handle decodes a command's inputs for run, after checking that they are whole
// and that there is room for its outputs.
func handle[In, Driver any](name string, out, driverOut int, run func(*Device, In, Driver, call) error) handler {
	return func(d *Device, c call) error {
		var in In
		var driver Driver
		if _, err := binary.Decode(c.in, native, &in); err != nil || len(c.out) < out {
			return unix.ENOSPC
		}
		n, err := binary.Decode(c.driverIn, native, &driver)
		if err != nil || len(c.driverOut) < driverOut || slices.ContainsFunc(c.driverIn[n:], func(b byte) bool { return b != 0 }) {
			return unix.EINVAL
		}
		if name == d.refuse {
			return unix.ENOMEM
		}
		if err := run(d, in, driver, c); err != nil {
			return err
		}
		d.log(name, func(fields map[string]string) {
			fields["Sizes"] = fmt.Sprint(len(c.in), len(c.driverIn), len(c.out), len(c.driverOut))
			for _, part := range []reflect.Value{reflect.ValueOf(in), reflect.ValueOf(driver)} {
				for field, value := range part.Fields() {
					fields[field.Name] = fmt.Sprint(value)
				}
			}
		})
		return nil
	}
}

// Ioctl runs the command whose header lies at addr. Like Linux before 5.6, the
// model has only the method that wraps the commands of write.
func (d *Device) Ioctl(addr uint64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	const headerSize, attrSize, driverID = 24, 16, 1
	header := d.read(addr, headerSize)
	count := int(native.Uint16(header[6:]))
	if int(native.Uint16(header)) != headerSize+count*attrSize || native.Uint32(header[16:]) != driverID {
		return unix.EINVAL
	}
	if native.Uint32(header[2:]) != 0 {
		return unix.EPROTONOSUPPORT
	}

	var c call
	var run handler
	outputs := map[uint64][]byte{}
	for attr := range slices.Chunk(d.read(addr+headerSize, count*attrSize), attrSize) {
		size, data := int(native.Uint16(attr[2:])), native.Uint64(attr[8:])
		input := func() []byte {
			if size <= 8 {
				return attr[8:][:size]
			}
			return d.read(data, size)
		}
		output := func() []byte {
			outputs[data] = make([]byte, size)
			return outputs[data]
		}
		switch native.Uint16(attr) {
		case 0:
			c.in = input()
		case 1:
			c.out = output()
		case 2:
			run = handlers[data]
		case 0x1000:
			c.driverIn = input()
		case 0x1001:
			c.driverOut = output()
		default:
			return unix.EPROTONOSUPPORT
		}
	}
	if run == nil {
		return unix.EOPNOTSUPP
	}
	if err := run(d, c); err != nil {
		return err
	}
	for at, bytes := range outputs {
		d.process.Write(at, bytes)
	}
	return nil
}

func (d *Device) read(addr uint64, size int) []byte {
	bytes := make([]byte, size)
	d.process.Read(addr, bytes)
	return bytes
}

// put writes words from an offset of a response.
func put(response []byte, offset int, words ...uint32) {
	for i, word := range words {
		native.PutUint32(response[offset+4*i:], word)
	}
}
