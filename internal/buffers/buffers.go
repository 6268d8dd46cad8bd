// Package buffers recycles the byte slices that records travel in.
package buffers

import (
	"math/bits"
	"sync"
)

const (
	smallestClass = 10 // 1 KiB
	largestClass  = 30
)

// Pool hands out buffers by powers of two. The zero value is ready to use.
type Pool struct {
	classes [largestClass + 1]sync.Pool
}

// Buffer is a slice on loan from a Pool.
type Buffer struct {
	B    []byte
	pool *Pool
}

// Get returns an empty buffer with room for at least size bytes.
func (p *Pool) Get(size int) *Buffer {
	class := max(bits.Len(uint(max(size, 1)-1)), smallestClass)
	if class > largestClass {
		return &Buffer{make([]byte, 0, size), p}
	}
	if b, ok := p.classes[class].Get().(*Buffer); ok {
		return b
	}
	return &Buffer{make([]byte, 0, 1<<class), p}
}

// Reserve makes room for n more bytes. Earlier slices of B become invalid.
func (b *Buffer) Reserve(n int) {
	if cap(b.B)-len(b.B) >= n {
		return
	}
	larger := b.pool.Get(len(b.B) + n)
	b.B, larger.B = append(larger.B, b.B...), b.B
	larger.Release()
}

// Write appends to the buffer. It never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.Reserve(len(p))
	b.B = append(b.B, p...)
	return len(p), nil
}

// Release gives the buffer back; a nil one is ignored. When in doubt whether
// anyone still reads it, do not release: the garbage collector will take it.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	if class := bits.Len(uint(cap(b.B))) - 1; class >= smallestClass && class <= largestClass {
		b.B = b.B[:0]
		b.pool.classes[class].Put(b)
	}
}
