//go:build !unix

package frontend

import "math"

// connectionRoom is no limit, since sockets do not compete with files here.
func connectionRoom() int { return math.MaxInt32 }
