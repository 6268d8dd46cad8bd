package actors

import "errors"

// Ready returns nil if the node can serve clients, or else why it cannot.
func (n *Node) Ready() error {
	switch self := n.registration(n.Image()); {
	case n.draining.Load() || n.ctx.Err() != nil:
		return errors.New("the node is stopping")
	case n.ControllerID() == noNode:
		return errors.New("the node cannot reach a majority of the controller's voters")
	case self == nil || self.Fenced:
		return errors.New("the controller counts the node as down")
	}
	return nil
}
