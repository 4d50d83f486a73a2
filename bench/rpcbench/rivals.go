package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	netrpc "net/rpc"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/gompi/gompi/api/mpi"
)

// A caller has the server add one to a number.
type caller func(int64) (int64, error)

// A rival is another library. It serves one connection over loopback.
type rival struct {
	name  string
	serve func(net.Listener) error
	dial  func(address string) (caller, error)
}

var rivals = []rival{{"net/rpc", serveNetRPC, dialNetRPC}, {"gRPC", serveGRPC, dialGRPC}}

// connect is a collective that returns a caller on the client. The server serves
// until its process exits, or else aborts the job.
func (r rival) connect(world *mpi.Comm) (caller, error) {
	if world.Rank() == client {
		address, _, err := mpi.RecvAlloc[byte](world, server, 0)
		if err != nil {
			return nil, err
		}
		return r.dial(string(address))
	}
	if world.Rank() != server {
		return nil, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		if err := r.serve(listener); err != nil {
			_ = world.Channel().Engine().Abort(1, fmt.Sprintf("%s: %v", r.name, err))
		}
	}()
	return nil, mpi.Send(world, []byte(listener.Addr().String()), client, 0)
}

// Counter is exported because net/rpc wants it so.
type Counter struct{}

// Next is the function that all libraries call.
func (Counter) Next(n int64, next *int64) error {
	*next = n + 1
	return nil
}

func serveNetRPC(listener net.Listener) error {
	s := netrpc.NewServer()
	conn, err := listener.Accept()
	if err = errors.Join(err, s.Register(Counter{})); err == nil {
		s.ServeConn(conn)
	}
	return err
}

func dialNetRPC(address string) (caller, error) {
	c, err := netrpc.Dial("tcp", address)
	return func(n int64) (next int64, err error) {
		err = c.Call("Counter.Next", n, &next)
		return next, err
	}, err
}

// These spare gRPC a goroutine for each call, and the probes that size its windows.
const (
	streamWorkers = 64
	fixedWindow   = 1 << 20
)

// serveGRPC describes its service as generated code would.
func serveGRPC(listener net.Listener) error {
	s := grpc.NewServer(grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(fixedWindow), grpc.StaticConnWindowSize(fixedWindow))
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "Counter", Methods: []grpc.MethodDesc{{
		MethodName: "Next",
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var n wrapperspb.Int64Value
			err := decode(&n)
			return wrapperspb.Int64(n.Value + 1), err
		},
	}}}, nil)
	return s.Serve(listener)
}

func dialGRPC(address string) (caller, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithStaticStreamWindowSize(fixedWindow), grpc.WithStaticConnWindowSize(fixedWindow))
	return func(n int64) (int64, error) {
		var next wrapperspb.Int64Value
		err := conn.Invoke(context.Background(), "/Counter/Next", wrapperspb.Int64(n), &next, grpc.StaticMethod())
		return next.Value, err
	}, err
}
