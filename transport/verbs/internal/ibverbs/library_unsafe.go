//go:build linux && ibverbs

package ibverbs

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// library holds the addresses of the functions that libibverbs exports. The
// data path is not among them: it hangs off each context.
type library struct {
	getDeviceList, freeDeviceList, getDeviceName    uintptr
	openDevice, closeDevice, queryDevice, queryPort uintptr
	allocPD, deallocPD, regMR, deregMR              uintptr
	createCompChannel, destroyCompChannel           uintptr
	createCQ, destroyCQ, getCQEvent, ackCQEvents    uintptr
	createSRQ, destroySRQ                           uintptr
	createQP, modifyQP, destroyQP                   uintptr
	getAsyncEvent, ackAsyncEvent                    uintptr
	errnoLocation                                   uintptr
}

var load = sync.OnceValues(func() (*library, error) {
	handle, err := purego.Dlopen("libibverbs.so.1", purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, fmt.Errorf("%w; install libibverbs and its providers (rdma-core)", err)
	}
	l := new(library)
	for name, fn := range map[string]*uintptr{
		"ibv_get_device_list": &l.getDeviceList, "ibv_free_device_list": &l.freeDeviceList,
		"ibv_get_device_name": &l.getDeviceName,
		"ibv_open_device":     &l.openDevice, "ibv_close_device": &l.closeDevice,
		"ibv_query_device": &l.queryDevice, "ibv_query_port": &l.queryPort,
		"ibv_alloc_pd": &l.allocPD, "ibv_dealloc_pd": &l.deallocPD,
		"ibv_reg_mr": &l.regMR, "ibv_dereg_mr": &l.deregMR,
		"ibv_create_comp_channel": &l.createCompChannel, "ibv_destroy_comp_channel": &l.destroyCompChannel,
		"ibv_create_cq": &l.createCQ, "ibv_destroy_cq": &l.destroyCQ,
		"ibv_get_cq_event": &l.getCQEvent, "ibv_ack_cq_events": &l.ackCQEvents,
		"ibv_create_srq": &l.createSRQ, "ibv_destroy_srq": &l.destroySRQ,
		"ibv_create_qp": &l.createQP, "ibv_modify_qp": &l.modifyQP, "ibv_destroy_qp": &l.destroyQP,
		"ibv_get_async_event": &l.getAsyncEvent, "ibv_ack_async_event": &l.ackAsyncEvent,
		"__errno_location": &l.errnoLocation,
	} {
		if *fn, err = purego.Dlsym(handle, name); err != nil {
			return nil, err
		}
	}
	return l, nil
})

// arguments lends call the slice that it would otherwise allocate.
var arguments = sync.Pool{New: func() any { return new([5]uintptr) }}

// call runs a C function. Addresses among args are of C or pinned memory.
func call(fn uintptr, args ...uintptr) uintptr {
	lent := arguments.Get().(*[5]uintptr)
	result, _, _ := purego.SyscallN(fn, lent[:copy(lent[:], args)]...)
	arguments.Put(lent)
	return result
}

// check runs a function that returns zero or an error number.
func check(fn uintptr, args ...uintptr) error {
	if code := int32(call(fn, args...)); code != 0 {
		return unix.Errno(max(code, -code))
	}
	return nil
}

// create runs a function that returns an object, or null and sets errno.
func (l *library) create(fn uintptr, args ...uintptr) (uintptr, error) {
	runtime.LockOSThread() // Each thread has its own errno.
	defer runtime.UnlockOSThread()
	errno := at[int32](call(l.errnoLocation))
	object := call(fn, args...)
	if object == 0 {
		return 0, unix.Errno(*errno)
	}
	return object, nil
}

// at returns the C object at addr.
func at[T any](addr uintptr) *T { return *(**T)(unsafe.Pointer(&addr)) }

// element returns entry i of a C array of pointers.
func element(array uintptr, i int) uintptr {
	return *at[uintptr](array + uintptr(i)*unsafe.Sizeof(array))
}

// address returns the address of *p, which must be pinned.
func address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// pinned pins *p and returns its address.
func pinned[T any](pin *runtime.Pinner, p *T) uintptr {
	pin.Pin(p)
	return address(p)
}
