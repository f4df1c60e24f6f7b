package page

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// countingRead takes the given time, and answers with the number of reads that have begun.
type countingRead struct {
	takes time.Duration
	err   error
	begun int
}

func (c *countingRead) read(context.Context) (int, error) {
	c.begun++
	number := c.begun
	time.Sleep(c.takes)
	return number, c.err
}

func getWithinASecond(t *testing.T, reads *slowReads[int, int], key int, c *countingRead) (int, error) {
	patience, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	return reads.get(patience, key, c.read)
}

func TestASlowReadOutlastsItsCallerAndThenRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads, c := &slowReads[int, int]{ctx: t.Context()}, &countingRead{takes: 10 * time.Second}
		_, err := getWithinASecond(t, reads, 0, c)
		assert.ErrorIs(t, err, errStillReading)
		time.Sleep(45 * time.Second)
		answer, err := getWithinASecond(t, reads, 0, c)
		assert.Equal(t, []any{1, nil}, []any{answer, err})

		time.Sleep(5 * time.Second)
		_, err = getWithinASecond(t, reads, 0, c)
		assert.ErrorIs(t, err, errStillReading, "an answer that has expired does not pass for a fresh one")
		time.Sleep(c.takes)
	})
}

func TestAFinalAnswerIsKeptAndAnErrorIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := &slowReads[int, int]{ctx: t.Context(), isFinal: func(int) bool { return true }}
		c := &countingRead{err: errors.New("the node is away")}
		_, err := getWithinASecond(t, reads, 0, c)
		assert.Equal(t, c.err, err)
		c.err = nil
		for range 3 {
			time.Sleep(time.Minute)
			answer, err := getWithinASecond(t, reads, 0, c)
			assert.Equal(t, []any{2, nil}, []any{answer, err})
		}
	})
}

func TestOnlyAFewReadsAreUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads, c := &slowReads[int, int]{ctx: t.Context()}, &countingRead{takes: time.Minute}
		for key := range 3 * parallelReads {
			_, err := getWithinASecond(t, reads, key, c)
			assert.ErrorIs(t, err, errStillReading)
			synctest.Wait()
		}
		assert.Equal(t, parallelReads, c.begun)
		time.Sleep(c.takes)
	})
}
