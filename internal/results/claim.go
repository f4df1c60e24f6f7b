package results

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// A claim is the content of claimFile.
type claim struct {
	Version int   `json:"version"`
	Place   Place `json:"place"`
	// Host is the submitter's machine.
	Host string    `json:"host"`
	Made time.Time `json:"made"`
	// Resumes means that the claim took over an earlier application's results.
	Resumes  bool               `json:"resumes,omitempty"`
	Services map[string]Service `json:"services"`
}

// resumedFile is the name of the file of records that a resume has kept.
const resumedFile = "resumed"

// in returns the claim's own folder.
func (c claim) in(folder tree) tree { return folder.sub(claimPath(c.Place.Claim)) }

// latestClaim returns nil if the folder has none.
func latestClaim(ctx context.Context, folder tree) (*claim, error) {
	latest := 0
	err := folder.sub(ownFolder).eachName(ctx, func(name string) {
		var number int
		if _, err := fmt.Sscanf(name, "claim-%d", &number); err == nil && name == fmt.Sprintf(claimPattern, number) {
			latest = max(latest, number)
		}
	})
	if isAbsent(err) || err == nil && latest == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found, err := readJSON[claim](ctx, folder.sub(claimPath(latest)), claimFile)
	found.Place.Claim = latest
	return &found, err
}

// A claimer makes one claim.
type claimer struct {
	job    Job
	folder tree
	claim  claim
	// checkOver returns an error unless an earlier claim's submitter and application have both ended.
	checkOver func(ctx context.Context, earlier claim) error
	// fetch brings in what an earlier claim has left in its store.
	fetch func(ctx context.Context, earlier claim) error

	// These are set for a resume.
	plans    map[string]*plan
	setAside int
}

// errRaced means that another submit made its claim first.
var errRaced = errors.New("another submit has just claimed it")

// take makes the claim, and leaves the folder ready for its application.
func (c *claimer) take(ctx context.Context) error {
	earlier, err := latestClaim(ctx, c.folder)
	if err != nil {
		return err
	}
	if err := c.admit(ctx, earlier); err != nil {
		return err
	}
	if c.claim.Place.Claim = 1; earlier != nil {
		c.claim.Place.Claim = earlier.Place.Claim + 1
	}
	if err := c.planAndPublish(ctx, earlier); err != nil {
		// A submit that is ahead of this one removes what this one reads and writes.
		if rival, _ := latestClaim(ctx, c.folder); rival != nil && rival.Place.Claim >= c.claim.Place.Claim && rival.Place.ID != c.claim.Place.ID {
			return fmt.Errorf("%s is %w: %w", c.folder, ErrInUse, errRaced)
		}
		return err
	}
	if err := c.claim.finishMoves(ctx, c.folder); err != nil {
		return fmt.Errorf("renumbering the results, which the next resume will finish: %w", err)
	}
	if earlier != nil {
		c.tidy(ctx, *earlier)
	}
	return nil
}

// admit decides whether the job may have the folder, and whether it resumes.
func (c *claimer) admit(ctx context.Context, earlier *claim) error {
	if earlier == nil {
		return c.checkEmpty(ctx)
	}
	if err := c.checkOver(ctx, *earlier); err != nil {
		return err
	}
	submitted, err := earlier.submitted(ctx, c.folder)
	if err != nil || submitted == nil && !earlier.Resumes {
		return err // Nothing came of that claim.
	}
	if !c.job.Resume {
		return refusef("%s holds the results of an earlier application; add --resume to run only what is left, or name another folder", c.folder)
	}
	if found := differences(earlier.Services, c.job.Services); len(found) > 0 && !c.job.Force {
		return refusef("cannot resume from %s:\n  %s\nAdd --force to resume all the same, or name another folder.", c.folder, strings.Join(found, "\n  "))
	}
	c.claim.Resumes = true
	return nil
}

// leftByTools are found in folders that their owners think of as empty.
var leftByTools = []string{ownFolder, ".DS_Store", ".gitkeep", ".gitignore", "lost+found"}

func (c *claimer) checkEmpty(ctx context.Context) error {
	other := ""
	err := c.folder.eachName(ctx, func(name string) {
		if !slices.Contains(leftByTools, name) && (other == "" || name < other) {
			other = name
		}
	})
	switch {
	case isAbsent(err):
		return refusef("%s cannot hold results, since it is a file or lies under one", c.folder)
	case other != "":
		return refusef("%s holds %q, which is no result of Bobbin's; name a folder that is empty or absent", c.folder, other)
	}
	return err
}

func (c *claimer) planAndPublish(ctx context.Context, earlier *claim) error {
	if earlier != nil {
		if err := c.settle(ctx, *earlier); err != nil {
			return err
		}
	}
	if c.claim.Resumes {
		reader := readerOf(*earlier, earlier.in(c.folder), &c.folder)
		defer reader.Close()
		var err error
		if c.plans, err = makePlans(ctx, reader, c.job); err != nil {
			return err
		}
	}
	// The rename fails if the name is taken, so of several submits that race, one wins.
	draft := c.folder.sub(ownFolder, unfinishedPrefix+c.claim.Place.ID)
	err := waitOut.Do(ctx, func() error { return c.writeDraft(ctx, draft) })
	if err == nil {
		err = draft.files.Rename(ctx, draft.root, c.claim.in(c.folder).root)
	}
	if err != nil {
		_ = draft.remove(context.WithoutCancel(ctx), "") // The next claim would do it too.
		return err
	}
	return c.folder.syncFolder(ownFolder)
}

// settle finishes what an earlier claim has left undone, and then lets its containers save no more.
func (c *claimer) settle(ctx context.Context, earlier claim) error {
	if err := earlier.finishMoves(ctx, c.folder); err != nil {
		return err
	}
	if err := c.fetch(ctx, earlier); err != nil {
		return err
	}
	return earlier.in(c.folder).removeAtOnce(ctx, partialFolder)
}

func (c *claimer) writeDraft(ctx context.Context, draft tree) error {
	if err := draft.remove(ctx, ""); err != nil {
		return err
	}
	if err := c.describeIn(ctx, draft); err != nil {
		return err
	}
	if err := draft.files.MkdirAll(ctx, draft.path(partialFolder)); err != nil || !c.claim.Resumes {
		return err
	}
	for name, p := range c.plans {
		if p.kept() > 0 {
			if err := writeRecords(ctx, draft, name, resumedFile, p.writeKept); err != nil {
				return err
			}
		}
	}
	return draft.replace(ctx, movesFile, func(file io.Writer) (err error) {
		c.setAside, err = writeMoves(ctx, file, c.folder, c.plans)
		return err
	})
}

// describeIn writes what a claim's folder and its store both start with.
func (c *claimer) describeIn(ctx context.Context, t tree) error {
	for _, name := range []string{inputsFolder, recordsFolder} {
		if err := t.files.MkdirAll(ctx, t.path(name)); err != nil {
			return err
		}
	}
	for service, lines := range c.job.Inputs {
		err := t.replace(ctx, path.Join(inputsFolder, service), func(file io.Writer) error {
			_, err := io.Copy(file, io.NewSectionReader(lines, 0, lines.Size()))
			return err
		})
		if err != nil {
			return err
		}
	}
	return writeJSON(ctx, t, claimFile, c.claim)
}

// writeRecords gives a service a whole file of records, in a claim's folder or its store.
func writeRecords(ctx context.Context, t tree, service, name string, fill func(io.Writer) error) error {
	folder := t.sub(recordsFolder, service)
	if err := folder.files.MkdirAll(ctx, folder.root); err != nil {
		return err
	}
	return cmp.Or(folder.replace(ctx, name, fill), t.syncFolder(recordsFolder))
}

// tidy removes what is of no more use. A failure only costs room. The earlier claim's own file stays, so
// that a submit which has fallen behind cannot take its number.
func (c *claimer) tidy(ctx context.Context, earlier claim) {
	old, own := earlier.in(c.folder), c.folder.sub(ownFolder)
	if c.setAside > 0 { // They say what the results that were set aside are for.
		_ = old.files.Rename(ctx, old.path(inputsFolder), c.claim.setAsideIn(c.folder).path("."+inputsFolder))
	}
	for _, name := range []string{inputsFolder, recordsFolder, movingFolder} {
		_ = old.remove(ctx, name)
	}
	_ = own.eachName(ctx, func(name string) {
		if strings.HasPrefix(name, unfinishedPrefix) || name == lockName(earlier.Place) {
			_ = own.remove(ctx, name)
		}
	})
	for service := range c.plans {
		_, isUsed := c.job.Services[service]
		if err := c.folder.sub(service).eachName(ctx, func(string) { isUsed = true }); err == nil && !isUsed {
			_ = c.folder.remove(ctx, service)
		}
	}
}

// report tells the user what a resume keeps.
func (c *claimer) report() {
	if !c.claim.Resumes {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.job.Services)) {
		c.job.Notify(c.plans[name].describe(name, c.job.Services[name]))
	}
	if c.setAside > 0 {
		c.job.Notify(fmt.Sprintf("Set aside %d of the earlier results, in %s", c.setAside, c.claim.setAsideIn(c.folder)))
	}
}
