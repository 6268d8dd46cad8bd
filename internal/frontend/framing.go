package frontend

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const minHeaderBytes = 8

type requestHeader struct {
	key           kmsg.Key
	version       int16
	correlationID int32
	clientID      []byte
}

// parseHeader reads up to the header's tags, which only some versions have.
func parseHeader(frame []byte) (h requestHeader, rest []byte, err error) {
	r := kbin.Reader{Src: frame}
	h.key, h.version, h.correlationID = kmsg.Key(r.Int16()), r.Int16(), r.Int32()
	if size := r.Int16(); size > 0 {
		h.clientID = r.Span(int(size))
	}
	if !r.Ok() {
		return h, nil, errors.New("a request's header is cut short")
	}
	return h, r.Src, nil
}

func decodeBody(request kmsg.Request, rest []byte) error {
	r := kbin.Reader{Src: rest}
	if request.IsFlexible() {
		for tags := r.Uvarint(); tags > 0 && r.Ok(); tags-- {
			r.Uvarint()
			r.Span(int(r.Uvarint()))
		}
	}
	if err := errors.Join(r.Complete(), request.ReadFrom(r.Src)); err != nil {
		return fmt.Errorf("malformed %s request: %w", kmsg.NameForKey(request.Key()), err)
	}
	return nil
}

// appendResponse appends a whole frame.
func appendResponse(dst []byte, correlationID int32, response kmsg.Response) []byte {
	start := len(dst)
	dst = kbin.AppendInt32(append(dst, 0, 0, 0, 0), correlationID)
	// A client must be able to read this one's header before it knows any version.
	if response.IsFlexible() && kmsg.Key(response.Key()) != kmsg.ApiVersions {
		dst = append(dst, 0)
	}
	dst = response.AppendTo(dst)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}
