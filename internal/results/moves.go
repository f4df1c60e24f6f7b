package results

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/jsonlines"
)

// A resume renumbers the tasks' folders by a list that is part of its claim. First each folder that
// moves is taken out of its place, and then a mark is made. Only after that is any put in its new place.
// So either step can be repeated, and the next resume can finish what a crash has cut short.
const (
	movesFile    = "moves.jsonl"
	movingFolder = "moving"
	takenOutMark = "taken-out"
)

// A move gives a task's folder another number or, if To is none, sets it aside.
type move struct {
	Service string `json:"service"`
	From    int    `json:"from"`
	To      int    `json:"to"`
}

// writeMoves lists the moves that the plans need, and returns how many set a folder aside. That
// includes any folder that has no record.
func writeMoves(ctx context.Context, file io.Writer, folder tree, plans map[string]*plan) (setAside int, _ error) {
	lines := json.NewEncoder(file)
	failure := lines.Encode(header{Version: version})
	for _, service := range slices.Sorted(maps.Keys(plans)) {
		p := plans[service]
		target := slices.Repeat([]int32{none}, len(p.earlier.choices))
		for task, source := range p.source {
			if source != none {
				target[source] = int32(task)
			}
		}
		err := folder.sub(service).eachName(ctx, func(name string) {
			m := move{Service: service, To: none}
			if m.From, _ = strconv.Atoi(name); m.From < 0 || strconv.Itoa(m.From) != name {
				return // This is the user's own.
			}
			if m.From < len(target) {
				m.To = int(target[m.From])
			}
			if m.To == none {
				setAside++
			}
			if m.To != m.From {
				failure = cmp.Or(failure, lines.Encode(m))
			}
		})
		failure = cmp.Or(failure, err)
	}
	return setAside, failure
}

// A mover carries out the moves of one claim.
type mover struct {
	folder, own, moving, aside tree
}

// setAsideIn returns where the claim puts the results for which it has no use.
func (c claim) setAsideIn(folder tree) tree {
	return folder.sub(ownFolder, setAsideFolder, strconv.Itoa(c.Place.Claim))
}

// finishMoves does what is left of the claim's moves, if it has any.
func (c claim) finishMoves(ctx context.Context, folder tree) error {
	m := mover{folder: folder, own: c.in(folder), moving: c.in(folder).sub(movingFolder), aside: c.setAsideIn(folder)}
	if pending, err := m.own.has(ctx, movesFile); !pending {
		return err
	}
	takenOut, err := m.own.has(ctx, takenOutMark)
	if err == nil && !takenOut {
		if err = m.step(ctx, m.takeOut); err == nil {
			err = m.own.mark(ctx, takenOutMark)
		}
	}
	if err == nil {
		err = m.step(ctx, m.putBack)
	}
	if err == nil {
		err = m.own.remove(ctx, movesFile)
	}
	return err
}

// takeOut and putBack return a rename, or from and to alike if there is none to make.

func (m mover) takeOut(one move) (from, to string) {
	from = m.folder.sub(one.Service).path(strconv.Itoa(one.From))
	if one.To == none {
		return from, m.aside.sub(one.Service).path(strconv.Itoa(one.From))
	}
	return from, m.moving.sub(one.Service).path(strconv.Itoa(one.To))
}

func (m mover) putBack(one move) (from, to string) {
	if one.To == none {
		return "", ""
	}
	return m.moving.sub(one.Service).path(strconv.Itoa(one.To)), m.folder.sub(one.Service).path(strconv.Itoa(one.To))
}

// step makes a rename for each move, durably. One whose folder is gone has been made before.
func (m mover) step(ctx context.Context, renameOf func(move) (from, to string)) error {
	files := m.folder.files
	list, err := files.Open(ctx, m.own.path(movesFile))
	if err != nil {
		return err
	}
	defer list.Close()
	lines, head := jsonlines.NewReader(list), header{}
	lines.Next(&head)
	err = cmp.Or(lines.Err(), jsonlines.CheckVersion(head.Version, version))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	targets := map[string]bool{}
	for one := (move{}); err == nil && groupCtx.Err() == nil && lines.Next(&one); {
		from, to := renameOf(one)
		if from == to {
			continue
		}
		if !targets[path.Dir(to)] {
			if targets[path.Dir(to)], err = true, files.MkdirAll(ctx, path.Dir(to)); err != nil {
				break
			}
		}
		group.Go(func() error { return unless(files.Rename(ctx, from, to), fs.ErrNotExist) })
	}
	err = cmp.Or(group.Wait(), err, lines.Err(), context.Cause(ctx))
	for target := range targets {
		err = errors.Join(err, tree{root: target, local: m.folder.local}.syncFolder(""))
	}
	return err
}
