package main

import (
	"errors"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"

	tg "github.com/gompi/gompi/api/taskgraph"
)

// potrf turns A into L:
//
//	L(i,j) L(j,j)ᵀ = A(i,j) - Σ L(i,k) L(j,k)ᵀ, for k < j.
func potrf(b builder, in, out *edge) {
	b = b.part("POTRF")
	unfinished, diagonal, below := b.edge("unfinished"), b.edge("diagonal"), b.edge("below")
	pivots, lefts, rights := b.edge("L(j,j)"), b.edge("L(i,k)"), b.edge("L(j,k)")
	// onward gives a template the outputs that take a tile to any of its steps.
	onward := func(tt *template) func(step) dest {
		toUpdate, toFactor, toSolve := tg.Emit(tt, unfinished), tg.Emit(tt, diagonal), tg.Emit(tt, below)
		return func(s step) dest {
			switch {
			case s.K < s.J:
				return toUpdate.To(s)
			case s.I == s.J:
				return toFactor.To(s)
			}
			return toSolve.To(s)
		}
	}
	{
		tt := b.template("start")
		tile, next := tg.Take(tt, in), onward(tt)
		tt.Body = func(t *tg.Task, s step) error {
			tg.Move(t, tile.Get(t), next(s))
			return nil
		}
	}
	{
		tt := b.template("SYRK or GEMM")
		tile, left, right, next := tg.Take(tt, unfinished), tg.Read(tt, lefts), tg.Read(tt, rights), onward(tt)
		tt.Body = func(t *tg.Task, s step) error {
			c, l, r := tile.Get(t), left.Get(t).RawMatrix(), right.Get(t).RawMatrix()
			if s.I == s.J {
				blas64.Syrk(blas.NoTrans, -1, l, 1, mirrored(c))
			} else {
				blas64.Gemm(blas.NoTrans, blas.Trans, -1, l, r, 1, c.RawMatrix())
			}
			tg.Move(t, c, next(step{s.I, s.J, s.K + 1}))
			return nil
		}
	}
	{
		tt := b.template("POTRF")
		tile, asPivot, done := tg.Take(tt, diagonal), tg.Emit(tt, pivots), tg.Emit(tt, out)
		tt.Body = func(t *tg.Task, s step) error {
			c := tile.Get(t)
			if _, ok := lapack64.Potrf(mirrored(c)); !ok {
				return errors.New("the matrix is not positive definite")
			}
			tg.Move(t, c, asPivot.To(column(s.I+1, b.count, s.J, s.K)...), done.To(step{I: s.I, J: s.J}))
			return nil
		}
	}
	{
		tt := b.template("TRSM")
		tile, pivot := tg.Take(tt, below), tg.Read(tt, pivots)
		asLeft, asRight, done := tg.Emit(tt, lefts), tg.Emit(tt, rights), tg.Emit(tt, out)
		tt.Body = func(t *tg.Task, s step) error {
			c := tile.Get(t)
			blas64.Trsm(blas.Right, blas.Trans, 1, triangle(pivot.Get(t)), c.RawMatrix())
			tg.Move(t, c,
				asLeft.To(row(s.I, s.J+1, s.I+1, s.K)...),
				asRight.To(column(s.I, b.count, s.I, s.K)...),
				done.To(step{I: s.I, J: s.J}))
			return nil
		}
	}
}
