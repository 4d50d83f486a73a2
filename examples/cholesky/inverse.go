package main

import (
	"errors"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/lapack/lapack64"

	tg "github.com/gompi/gompi/api/taskgraph"
)

// trtri turns L into its inverse X:
//
//	X(i,j) = -X(i,i) Σ L(i,k) X(k,j), for j <= k < i.
func trtri(b builder, in, out *edge) {
	b = b.part("TRTRI")
	diagonal, unfinished := b.edge("diagonal"), b.edge("unfinished")
	ends, pivots := b.edge("first or last"), b.edge("X(k,k)")
	lefts, rights := b.edge("L(i,k)"), b.edge("X(k,j)")
	onward := func(tt *template) func(step) dest {
		toUpdate, toScale := tg.Emit(tt, unfinished), tg.Emit(tt, ends)
		return func(s step) dest {
			if s.K < s.I {
				return toUpdate.To(s)
			}
			return toScale.To(s)
		}
	}
	{
		tt := b.template("start")
		tile, toInvert, toScale, asLeft := tg.Take(tt, in), tg.Emit(tt, diagonal), tg.Emit(tt, ends), tg.Emit(tt, lefts)
		tt.Body = func(t *tg.Task, s step) error {
			if s.K = s.J; s.I == s.J {
				tg.Move(t, tile.Get(t), toInvert.To(s))
			} else {
				tg.Move(t, tile.Get(t), toScale.To(s), asLeft.To(row(s.I, 0, s.J, s.K)...))
			}
			return nil
		}
	}
	{
		tt := b.template("TRTRI")
		tile, asPivot, done := tg.Take(tt, diagonal), tg.Emit(tt, pivots), tg.Emit(tt, out)
		tt.Body = func(t *tg.Task, s step) error {
			c := tile.Get(t)
			if !lapack64.Trtri(triangle(c)) {
				return errors.New("the matrix is singular")
			}
			tg.Move(t, c,
				asPivot.To(column(s.I+1, b.count, s.J, s.K)...),
				asPivot.To(row(s.I, 0, s.J, s.K)...),
				done.To(step{I: s.I, J: s.J}))
			return nil
		}
	}
	{
		tt := b.template("TRMM")
		tile, pivot := tg.Take(tt, ends), tg.Read(tt, pivots)
		next, asRight, done := onward(tt), tg.Emit(tt, rights), tg.Emit(tt, out)
		tt.Body = func(t *tg.Task, s step) error {
			c, x := tile.Get(t), triangle(pivot.Get(t))
			if s.K == s.J {
				blas64.Trmm(blas.Right, blas.NoTrans, 1, x, c.RawMatrix())
				tg.Move(t, c, next(step{s.I, s.J, s.K + 1}))
			} else {
				blas64.Trmm(blas.Left, blas.NoTrans, -1, x, c.RawMatrix())
				tg.Move(t, c, asRight.To(column(s.I+1, b.count, s.J, s.K)...), done.To(step{I: s.I, J: s.J}))
			}
			return nil
		}
	}
	{
		tt := b.template("GEMM")
		tile, left, right, next := tg.Take(tt, unfinished), tg.Read(tt, lefts), tg.Read(tt, rights), onward(tt)
		tt.Body = func(t *tg.Task, s step) error {
			c := tile.Get(t)
			blas64.Gemm(blas.NoTrans, blas.NoTrans, 1, left.Get(t).RawMatrix(), right.Get(t).RawMatrix(), 1, c.RawMatrix())
			tg.Move(t, c, next(step{s.I, s.J, s.K + 1}))
			return nil
		}
	}
}

// lauum turns a lower triangle X into the symmetric R:
//
//	R(i,j) = Σ X(k,i)ᵀ X(k,j), for k >= i.
func lauum(b builder, in, out *edge) {
	b = b.part("LAUUM")
	diagonal, below, unfinished := b.edge("diagonal"), b.edge("below"), b.edge("unfinished")
	pivots, lefts, rights := b.edge("X(i,i)"), b.edge("X(k,i)"), b.edge("X(k,j)")
	// after gives a template the outputs that take a tile on from one of its steps.
	after := func(tt *template) func(step) dest {
		toUpdate, done := tg.Emit(tt, unfinished), tg.Emit(tt, out)
		return func(s step) dest {
			if s.K++; s.K < b.count {
				return toUpdate.To(s)
			}
			return done.To(step{I: s.I, J: s.J})
		}
	}
	{
		tt := b.template("start")
		tile, toSquare, toScale := tg.Take(tt, in), tg.Emit(tt, diagonal), tg.Emit(tt, below)
		asPivot, asLeft, asRight := tg.Emit(tt, pivots), tg.Emit(tt, lefts), tg.Emit(tt, rights)
		tt.Body = func(t *tg.Task, s step) error {
			if s.K = s.I; s.I == s.J {
				tg.Move(t, tile.Get(t), toSquare.To(s), asPivot.To(row(s.I, 0, s.J, s.K)...))
			} else {
				tg.Move(t, tile.Get(t), toScale.To(s), asLeft.To(row(s.J, 0, s.J+1, s.K)...), asRight.To(column(s.J, s.I, s.J, s.K)...))
			}
			return nil
		}
	}
	{
		tt := b.template("LAUUM")
		tile, next := tg.Take(tt, diagonal), after(tt)
		tt.Body = func(t *tg.Task, s step) error {
			c := tile.Get(t)
			x := triangle(c)
			gonum.Implementation{}.Dlauum(x.Uplo, x.N, x.Data, x.Stride)
			tg.Move(t, c, next(s))
			return nil
		}
	}
	{
		tt := b.template("TRMM")
		tile, pivot, next := tg.Take(tt, below), tg.Read(tt, pivots), after(tt)
		tt.Body = func(t *tg.Task, s step) error {
			c := tile.Get(t)
			blas64.Trmm(blas.Left, blas.Trans, 1, triangle(pivot.Get(t)), c.RawMatrix())
			tg.Move(t, c, next(s))
			return nil
		}
	}
	{
		tt := b.template("SYRK or GEMM")
		tile, left, right, next := tg.Take(tt, unfinished), tg.Read(tt, lefts), tg.Read(tt, rights), after(tt)
		tt.Body = func(t *tg.Task, s step) error {
			c, l, r := tile.Get(t), left.Get(t).RawMatrix(), right.Get(t).RawMatrix()
			if s.I == s.J {
				blas64.Syrk(blas.Trans, 1, l, 1, mirrored(c))
			} else {
				blas64.Gemm(blas.Trans, blas.NoTrans, 1, l, r, 1, c.RawMatrix())
			}
			tg.Move(t, c, next(s))
			return nil
		}
	}
}
