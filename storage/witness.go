package storage

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const witnessFile = "synced"

// witness is a small file beside a log that says how far the log has been synced.
// Without it, damage to the log's last commit would pass for a torn tail.
//
// It is written after each sync and never synced itself. So it costs next to
// nothing, and though a power cut may set it back, it never overstates.
type witness struct{ *os.File }

func openWitness(dir string) (witness, error) {
	f, err := os.OpenFile(filepath.Join(dir, witnessFile), os.O_WRONLY|os.O_CREATE, privateFile)
	return witness{f}, err
}

func (w witness) note(synced int64) {
	note := binary.BigEndian.AppendUint64(make([]byte, 0, 12), uint64(synced))
	_, _ = w.WriteAt(binary.BigEndian.AppendUint32(note, checksum(note)), 0) // It may lag.
}

// readWitness returns zero if the witness is missing, or damaged itself.
func readWitness(dir string) (int64, error) {
	note, err := os.ReadFile(filepath.Join(dir, witnessFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	} else if len(note) != 12 || checksum(note[:8]) != binary.BigEndian.Uint32(note[8:]) {
		return 0, nil
	}
	return int64(binary.BigEndian.Uint64(note)), nil
}
