package batch

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/buffers"
	"github.com/troupe-broker/troupe/internal/fault"
)

// Codec is a compression format, numbered as in a batch's attributes.
type Codec int8

// The codecs. AsProduced is no format: it asks to keep whichever one came.
const (
	AsProduced Codec = iota - 1
	Uncompressed
	Gzip
	Snappy
	LZ4
	Zstd
)

// CodecNames are the values of compression.type, from AsProduced up.
func CodecNames() []string {
	return []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"}
}

func (c Codec) String() string {
	if c < AsProduced || c > Zstd {
		return "unknown codec"
	}
	return CodecNames()[c-AsProduced]
}

// MaxInflatedBytes is the most that the records of one batch may expand to.
const MaxInflatedBytes = 128 << 20

var errInflatesTooFar = errors.New("output limit reached")

// Codecs compresses and decompresses records, reusing decoders and buffers.
type Codecs struct {
	pool *buffers.Pool
	// turns admits one decompression per core. More would be no faster, and
	// each may hold MaxInflatedBytes.
	turns chan struct{}

	gzipReaders, lz4Readers, zstdReaders sync.Pool
	writers                              [Zstd + 1]sync.Pool
}

// NewCodecs returns Codecs that borrow their buffers from pool.
func NewCodecs(pool *buffers.Pool) *Codecs {
	return &Codecs{pool: pool, turns: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// withPayload lends the uncompressed records of b to use.
func (c *Codecs) withPayload(b Batch, use func(payload []byte) error) error {
	if b.Codec() == Uncompressed {
		return use(b[HeaderSize:])
	}
	c.turns <- struct{}{}
	defer func() { <-c.turns }()
	out := c.pool.Get(min(4*len(b), MaxInflatedBytes))
	defer out.Release()
	switch err := c.decompress(out, b.Codec(), b[HeaderSize:]); {
	case errors.Is(err, errInflatesTooFar):
		return fault.New(kerr.MessageTooLarge, "the batch expands to more than %d bytes", MaxInflatedBytes)
	case err != nil:
		return fault.New(kerr.InvalidRecord, "the batch does not decompress: %v", err)
	}
	return use(out.B)
}

func (c *Codecs) decompress(out *buffers.Buffer, codec Codec, src []byte) error {
	switch codec {
	case Gzip:
		r := pooled(&c.gzipReaders, func() *gzip.Reader { return new(gzip.Reader) })
		defer c.gzipReaders.Put(r)
		if err := r.Reset(bytes.NewReader(src)); err != nil {
			return err
		}
		return inflate(out, r)
	case LZ4:
		r := pooled(&c.lz4Readers, func() *lz4.Reader { return lz4.NewReader(nil) })
		defer c.lz4Readers.Put(r)
		r.Reset(bytes.NewReader(src))
		return inflate(out, r)
	case Zstd:
		r := pooled(&c.zstdReaders, newZstdReader)
		defer c.zstdReaders.Put(r)
		decoded, err := r.DecodeAll(src, out.B)
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return errInflatesTooFar
		} else if err == nil {
			out.B = decoded
		}
		return err
	case Snappy:
		return inflateSnappy(out, src)
	default:
		return errors.New("unknown codec")
	}
}

func inflate(out *buffers.Buffer, r io.Reader) error {
	for len(out.B) < MaxInflatedBytes {
		out.Reserve(1)
		n, err := r.Read(out.B[len(out.B):cap(out.B)])
		out.B = out.B[:len(out.B)+n]
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return errInflatesTooFar
}

// inflateSnappy takes both the raw and the xerial-framed form.
func inflateSnappy(out *buffers.Buffer, src []byte) error {
	for {
		decoded, err := xerial.DecodeCapped(out.B, src)
		switch {
		case err == nil:
			out.B = decoded
			return nil
		case !errors.Is(err, xerial.ErrDstTooSmall):
			return err
		case cap(out.B) >= min(MaxInflatedBytes, maxSnappyRatio*len(src)):
			return errInflatesTooFar
		}
		out.Reserve(2 * cap(out.B))
	}
}

// maxSnappyRatio bounds what the format can achieve, whatever a header claims.
const maxSnappyRatio = 32

type resettableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func (c *Codecs) compress(dst []byte, codec Codec, src []byte) ([]byte, error) {
	switch codec {
	case Uncompressed:
		return append(dst, src...), nil
	case Snappy:
		return append(dst, xerial.Encode(nil, src)...), nil
	}
	w := pooled(&c.writers[codec], func() resettableWriter { return newWriter(codec) })
	defer c.writers[codec].Put(w)
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	_, err := w.Write(src)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func newWriter(codec Codec) resettableWriter {
	switch codec {
	case Gzip:
		return gzip.NewWriter(nil)
	case LZ4:
		return lz4.NewWriter(nil)
	default:
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // Fails only on a bad option.
		return w
	}
}

func newZstdReader() *zstd.Decoder {
	// With one decoder there are no goroutines, so the pool may drop it unclosed.
	r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxInflatedBytes))
	return r
}

func pooled[T any](pool *sync.Pool, create func() T) T {
	if value, ok := pool.Get().(T); ok {
		return value
	}
	return create()
}
