package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/app/tasks/listing"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/web/layout"
	"github.com/bobbin/bobbin/records"
)

var taskStates = []listing.State{
	listing.Waiting, listing.Running, listing.Succeeded, listing.Failed, listing.Interrupted, listing.Unstarted, listing.Resumed, listing.Unfinished,
}

// readTasks calls use with each selected task, and returns all their runs if the selection asks for those.
// Missing says what the logs lack.
func (p *fullPage) readTasks(ctx context.Context, wanted listing.Selection, ended bool, use func(*listing.Task)) (runs []listing.Run, missing string, _ error) {
	list, err := listing.Collect(ctx, p.logs, wanted, ended)
	if err != nil {
		return nil, "", err
	}
	defer list.Close()
	lacking := list.Each(func(task *listing.Task) error {
		use(task)
		return nil
	})
	return list.Runs(), textOf(lacking), nil
}

// outputOf returns where a run's output is in one of its worker's logs.
func outputOf(run index.Run, in index.Span) logs.Span {
	return logs.Span{Start: in.Offset, End: run.EndOf(in)}
}

func (p *fullPage) quoteTask(ctx context.Context, task *listing.Task) quotes {
	if task.Container == nil {
		return quotes{}
	}
	files, err := p.logs.OpenFiles(ctx, *task.Container)
	var q quotes
	if len(files) > 0 {
		q, err = readQuotes(ctx, *task.Container, files, outputOf(task.Run, task.Stderr), outputOf(task.Run, task.Stdout))
	}
	if q.final = err == nil; err != nil {
		q.Note = describeUnread(err)
	}
	return q
}

// A failedTask is one of those that the application's page lists. Task is nil until the logs have been read.
type failedTask struct {
	Number int
	Task   *listing.Task
	Quotes quotes
}

type failedTasks struct {
	tasks   []failedTask
	missing string
}

func (f failedTasks) areFinal() bool {
	return f.missing == "" && !slices.ContainsFunc(f.tasks, func(failed failedTask) bool { return !failed.Quotes.final })
}

// addFailedTasks adds their inputs, exit codes and last lines to the numbers that a row has.
func (p *fullPage) addFailedTasks(patience context.Context, row *taskRow, taken *snapshot, to links) {
	if len(row.FirstFailed) == 0 {
		return
	}
	wanted := listing.Selection{Service: row.Service}
	for _, task := range row.FirstFailed {
		wanted.Ranges = append(wanted.Ranges, listing.Range{First: task, Last: task})
	}
	found, err := p.failedTasks.get(patience, fmt.Sprint(wanted), func(ctx context.Context) (found failedTasks, err error) {
		_, found.missing, err = p.readTasks(ctx, wanted, taken.Ended, func(task *listing.Task) {
			found.tasks = append(found.tasks, failedTask{task.Task, task, p.quoteTask(ctx, task)})
		})
		return found, err
	})
	if err != nil {
		row.Unread = describeUnread(err)
		return
	}
	row.Failures, row.Unread = slices.Clone(found.tasks), found.missing
	for i := range row.Failures {
		row.Failures[i].Quotes = row.Failures[i].Quotes.brief(to)
	}
}

// serviceWithTasks returns the status of a service that an address names.
func (p *fullPage) serviceWithTasks(ctx context.Context, name string) (*snapshot, api.ServiceStatus, error) {
	taken, err := p.snapshot(ctx)
	if err != nil {
		return nil, api.ServiceStatus{}, err
	}
	i := slices.IndexFunc(taken.Services, func(s api.ServiceStatus) bool { return s.Name == name && s.Tasks != nil })
	if i < 0 {
		return nil, api.ServiceStatus{}, records.Refusal(records.ErrNotFound, "No service %.100q is known to have tasks.", name)
	}
	return taken, taken.Services[i], nil
}

type taskListKey struct {
	service, state string
	page           int
}

// A taskList is one page of the tasks that are in some state. No more is kept, since there can be millions.
type taskList struct {
	tasks   []*listing.Task
	total   int
	missing string
}

// tasksView is what tasks.html shows.
type tasksView struct {
	subpage
	table[*listing.Task]
	Service string
	State   choice
	Ended   bool
}

func (p *fullPage) showTasks(r request) error {
	taken, service, err := p.serviceWithTasks(r.ctx, r.get(tasksKey))
	if err != nil {
		return err
	}
	state := choose(r.get(taskStateKey), taskStates)
	key := taskListKey{service.Name, state.Chosen, layout.PageNumber(r.URL.Query(), taskRowsKey)}
	wanted := listing.Selection{Service: service.Name, Failed: state.Chosen == string(listing.Failed)}
	list, err := p.taskLists.get(r.ctx, key, func(ctx context.Context) (list taskList, err error) {
		_, list.missing, err = p.readTasks(ctx, wanted, taken.Ended, func(task *listing.Task) {
			if !state.admits(string(task.State)) {
				return
			}
			// Each page takes the place of the one before, so a number past the end gives the last.
			if list.total/layout.PageRows < key.page {
				if list.total%layout.PageRows == 0 {
					list.tasks = list.tasks[:0]
				}
				list.tasks = append(list.tasks, task)
			}
			list.total++
		})
		return list, err
	})
	if err != nil {
		return err
	}
	view := tasksView{subpage: subpage{"Tasks of " + service.Name, r.links, list.missing}, Service: service.Name, State: state, Ended: taken.Ended}
	view.Rows, view.Paging = list.tasks, layout.PageAmong(list.total, r.URL.Query(), taskRowsKey)
	templates.Render(r.w, http.StatusOK, "tasks.html", view)
	return nil
}

type taskDetails struct {
	task    *listing.Task
	runs    []listing.Run
	quotes  quotes
	missing string
}

// taskView is what task.html shows.
type taskView struct {
	subpage
	Task   *listing.Task
	Runs   []runRow
	Quotes quotes
	// Folder is where its results are saved, if they are.
	Folder string
}

type runRow struct {
	listing.Run
	StdoutLink, StderrLink string
}

func (p *fullPage) showTask(r request) error {
	name, digits, _ := strings.Cut(r.get(taskKey), "/")
	taken, service, err := p.serviceWithTasks(r.ctx, name)
	if err != nil {
		return err
	}
	number, err := strconv.Atoi(digits)
	if err != nil || number < 0 || number >= service.Tasks.Total {
		return records.Refusal(records.ErrNotFound, "The service %s has no task %.100q.", name, digits)
	}
	wanted := listing.Selection{Service: name, Ranges: []listing.Range{{First: number, Last: number}}, EveryRun: true}
	found, err := p.tasks.get(r.ctx, fmt.Sprint(wanted), func(ctx context.Context) (found taskDetails, err error) {
		found.runs, found.missing, err = p.readTasks(ctx, wanted, taken.Ended, func(task *listing.Task) {
			found.task, found.quotes = task, p.quoteTask(ctx, task)
		})
		return found, err
	})
	if err != nil || found.task == nil {
		return cmp.Or(err, errors.New("the logs do not tell of it yet"))
	}
	view := taskView{subpage: subpage{fmt.Sprintf("Task %d of %s", number, name), r.links, found.missing}, Task: found.task, Quotes: found.quotes.linked(r.links)}
	for _, run := range found.runs {
		id := run.Container.ID.String()
		view.Runs = append(view.Runs, runRow{run, r.links.span(id, logs.Stdout, outputOf(run.Run, run.Stdout)), r.links.span(id, logs.Stderr, outputOf(run.Run, run.Stderr))})
	}
	if service.SavesResults && (found.task.State == listing.Succeeded || found.task.State == listing.Resumed) {
		view.Folder = fmt.Sprintf("%s/%s/%d", strings.TrimSuffix(taken.Results, "/"), name, number)
	}
	templates.Render(r.w, http.StatusOK, "task.html", view)
	return nil
}
