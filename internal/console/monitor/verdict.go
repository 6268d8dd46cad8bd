package monitor

import (
	"slices"

	"github.com/troupe-broker/troupe/internal/telemetry"
)

// Verdict says how a consumer group is doing.
type Verdict string

// The verdicts. A group with lag is Measuring until it has been watched for long enough.
const (
	Measuring     Verdict = "measuring"
	KeepingUp     Verdict = "keeping up"
	FallingBehind Verdict = "falling behind"
	Stalled       Verdict = "stalled"
)

// A verdict rests on the last windowSamples, and needs at least leastSamples.
const leastSamples, windowSamples = 7, 12

// Group is one group's part of a Sample.
type Group struct {
	telemetry.GroupProgress
	Verdict Verdict

	lags, commits []int64 // Oldest first.
	missed        bool    // No node reported it this time.
}

func (g Group) next(progress telemetry.GroupProgress) Group {
	slide := func(window []int64, value int64) []int64 {
		return append(slices.Clone(window[max(0, len(window)+1-windowSamples):]), value)
	}
	next := Group{GroupProgress: progress, lags: slide(g.lags, progress.Lag), commits: slide(g.commits, progress.Committed)}
	next.Verdict = judge(next.lags, next.commits)
	return next
}

// judge compares whole stretches of the window, since the lag of a healthy group
// rises and falls with each commit.
func judge(lags, commits []int64) Verdict {
	recent, half := len(lags)-leastSamples, len(lags)/2
	switch {
	case slices.Contains(lags[max(0, recent):], 0):
		return KeepingUp
	case recent < 0:
		return Measuring
	case slices.Min(commits[recent:]) == slices.Max(commits[recent:]):
		return Stalled
	case slices.Min(lags[half:]) > slices.Max(lags[:half]):
		return FallingBehind
	}
	return KeepingUp
}
