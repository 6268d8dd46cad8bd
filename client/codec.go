package client

import (
	"encoding/json"

	"google.golang.org/protobuf/proto"
)

// A Codec turns keys or values into bytes and back. It must be safe for concurrent use.
type Codec[T any] interface {
	Encode(T) ([]byte, error)
	Decode([]byte) (T, error)
}

// NewCodec makes a Codec of two functions.
func NewCodec[T any](encode func(T) ([]byte, error), decode func([]byte) (T, error)) Codec[T] {
	return codec[T]{encode, decode}
}

type codec[T any] struct {
	encode func(T) ([]byte, error)
	decode func([]byte) (T, error)
}

func (c codec[T]) Encode(value T) ([]byte, error) { return c.encode(value) }
func (c codec[T]) Decode(data []byte) (T, error)  { return c.decode(data) }

// Bytes leaves bytes as they are. It makes no copy, so a slice must not change
// until its send is acknowledged.
func Bytes() Codec[[]byte] {
	same := func(data []byte) ([]byte, error) { return data, nil }
	return NewCodec(same, same)
}

// String stores a string's bytes.
func String() Codec[string] {
	return NewCodec(
		func(text string) ([]byte, error) { return []byte(text), nil },
		func(data []byte) (string, error) { return string(data), nil })
}

// JSON uses encoding/json.
func JSON[T any]() Codec[T] {
	return NewCodec(
		func(value T) ([]byte, error) { return json.Marshal(value) },
		func(data []byte) (value T, err error) {
			err = json.Unmarshal(data, &value)
			return value, err
		})
}

// Protobuf uses the binary format of a generated message type, such as *pb.Order.
func Protobuf[T proto.Message]() Codec[T] { return protobuf[T]() }

func protobuf[T any]() Codec[T] {
	// Equal keys must be equal bytes, or they would go to different partitions.
	options := proto.MarshalOptions{Deterministic: true}
	return NewCodec(
		func(message T) ([]byte, error) { return options.Marshal(any(message).(proto.Message)) },
		func(data []byte) (zero T, err error) {
			message := any(zero).(proto.Message).ProtoReflect().New().Interface()
			return message.(T), proto.Unmarshal(data, message)
		})
}

// orDefault returns the codec, or if that is nil, the one that suits T.
func orDefault[T any](given Codec[T]) Codec[T] {
	if given != nil {
		return given
	}
	switch any(*new(T)).(type) {
	case []byte:
		return Bytes().(Codec[T])
	case string:
		return String().(Codec[T])
	case proto.Message:
		return protobuf[T]()
	default:
		return JSON[T]()
	}
}
