package mesh

import "github.com/nats-io/nats.go"

// inbox puts one lane's fragments together again. NATS calls it from one goroutine.
type inbox struct {
	mesh    *Mesh
	lane    Lane
	receive Receiver
	partial map[int32]*assembly
}

type assembly struct {
	position uint64
	bundle   []byte
}

func (in *inbox) take(msg *nats.Msg) {
	if len(msg.Data) < headerBytes {
		return
	}
	h, fragment := parseHeader(msg.Data), msg.Data[headerBytes:]
	if bundle := in.assemble(h, fragment); len(bundle) > 0 {
		in.receive(in.lane, h.from, bundle)
	}
	if h.wantsReceipt {
		receipt := make([]byte, headerBytes, headerBytes+1)
		header{from: in.mesh.config.Node, position: h.position}.put(receipt)
		_ = in.mesh.server.conns[Control].Publish(in.mesh.subject(h.from, "receipts"), append(receipt, byte(in.lane))) // The sender asks again.
	}
}

// assemble returns the bundle that a fragment completes, if none of it was lost.
func (in *inbox) assemble(h header, fragment []byte) []byte {
	if int(h.size) == len(fragment) {
		return fragment
	}
	a := in.partial[h.from]
	delete(in.partial, h.from)
	if h.offset == 0 {
		a = new(assembly)
	} else if a == nil || a.position+uint64(len(fragment)) != h.position {
		return nil
	}
	if a.position, a.bundle = h.position, append(a.bundle, fragment...); len(a.bundle) >= int(h.size) {
		return a.bundle
	}
	in.partial[h.from] = a
	return nil
}
