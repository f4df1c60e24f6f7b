package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// logWindow is how much of a log one page shows.
const logWindow = 256 << 10

// A containerList is the containers that have logs, and what it may lack.
type containerList struct {
	byID    map[string]logs.Container
	missing error
}

// findLogs returns a container as package logs knows it.
func (p *fullPage) findLogs(ctx context.Context, id string) (logs.Container, error) {
	list, err := p.listed.get(ctx, struct{}{}, func(ctx context.Context) (containerList, error) {
		containers, err := p.logs.Containers(ctx)
		if err != nil && !errors.Is(err, logs.ErrIncomplete) {
			return containerList{}, err
		}
		list := containerList{map[string]logs.Container{}, err}
		for _, container := range containers {
			list.byID[container.ID.String()] = container
		}
		return list, nil
	})
	container, found := list.byID[id]
	if err != nil || found {
		return container, err
	}
	return container, cmp.Or(list.missing, records.Refusal(records.ErrNotFound, "No container %.100q has been launched, so it has no logs.", id))
}

// logView is what log.html shows.
type logView struct {
	subpage
	logs.Excerpt
	Container string
	// Of is the part of the file that the page is about, which is all of it unless it is one task's.
	Of logs.Span
	// Following means that the page shows the end of a log that may grow. Otherwise AtEnd says where to open it.
	Following, AtEnd bool
	// A link is empty if it would lead nowhere new.
	First, Earlier, Later, Last, Download string
}

// offset reads a place in a log from the address.
func (r request) offset(key string, absent int64) (int64, error) {
	if !r.URL.Query().Has(key) {
		return absent, nil
	}
	offset, err := strconv.ParseInt(r.get(key), 10, 64)
	if err != nil || offset < 0 {
		return 0, records.Refusal(records.ErrInvalid, "%s must be a number of bytes, not %.100q.", key, r.get(key))
	}
	return offset, nil
}

// A wantedLog is the log that a request names.
type wantedLog struct {
	container logs.Container
	file      logs.File
	// of is as it was asked for, and link leads to the end of that.
	of   logs.Span
	link string
	// doubt says why the log may be incomplete.
	doubt error
}

func (p *fullPage) openLog(ctx context.Context, r request) (log wantedLog, err error) {
	id, name := r.get(logKey), r.get(fileKey)
	for _, stream := range []string{logs.Stdout, logs.Stderr} {
		if r.URL.Query().Has(stream) {
			id, name = r.get(stream), stream
		}
	}
	start, badStart := r.offset(startKey, logs.WholeLog.Start)
	end, badEnd := r.offset(endKey, logs.WholeLog.End)
	if err := cmp.Or(badStart, badEnd); err != nil {
		return log, err
	}
	log.of = logs.Span{Start: start, End: end}
	log.link = r.links.span(id, name, log.of)
	if log.container, err = p.findLogs(r.ctx, id); err != nil {
		return log, err
	}
	files, err := p.logs.OpenFiles(ctx, log.container)
	if log.doubt = err; err != nil && len(files) == 0 {
		return log, err
	}
	if name == "" && slices.ContainsFunc(files, func(file logs.File) bool { return file.Name == api.MasterLogFile }) {
		name = api.MasterLogFile
	}
	log.file, err = logs.FindFile(files, cmp.Or(name, logs.Stderr))
	return log, err
}

func (p *fullPage) showLog(r request) error {
	if r.URL.Query().Has(downloadKey) {
		return p.downloadLog(r)
	}
	from, badFrom := r.offset(fromKey, -1)
	before, badBefore := r.offset(beforeKey, logs.WholeLog.End)
	if err := cmp.Or(badFrom, badBefore); err != nil {
		return err
	}
	log, err := p.openLog(r.ctx, r)
	if err != nil {
		return err
	}
	view := logView{
		subpage:   subpage{Title: log.file.Name + " of " + cmp.Or(log.container.Name, log.container.ID.String()), Links: r.links, Missing: textOf(log.doubt)},
		Container: log.container.ID.String(), Of: log.of.Within(log.file), AtEnd: from < 0, Download: log.link + "&" + downloadKey,
	}
	if from >= 0 {
		view.Excerpt, err = log.file.From(r.ctx, view.Of, from, logWindow)
	} else {
		view.Excerpt, err = log.file.Before(r.ctx, view.Of, before, logWindow)
	}
	if err != nil {
		return err
	}
	mayGrow := !log.container.Ended && log.of.End == logs.WholeLog.End
	view.Following = mayGrow && from < 0 && before == logs.WholeLog.End
	view.addLinks(log.link, mayGrow)
	templates.Render(r.w, http.StatusOK, "log.html", view)
	return nil
}

// From, To and Size count from the start of what the page is about.
func (v logView) From() int64   { return v.Start - v.Of.Start }
func (v logView) To() int64     { return v.End - v.Of.Start }
func (v logView) Size() int64   { return v.Of.End - v.Of.Start }
func (v logView) IsWhole() bool { return v.Span == v.Of }

func (v *logView) addLinks(toEnd string, mayGrow bool) {
	if v.Start > v.Of.Start && (v.Gap == nil || v.Gap.From > v.Of.Start) {
		v.First = withOffset(toEnd, fromKey, v.Of.Start)
	}
	// Nothing says where a gap begins, so what is left before one is reached from the start.
	if v.Start > v.Of.Start && v.Gap == nil {
		v.Earlier = withOffset(toEnd, beforeKey, v.Start)
	}
	if v.End < v.Of.End {
		v.Later = withOffset(toEnd, fromKey, v.End)
	}
	if v.End < v.Of.End || mayGrow && !v.Following {
		v.Last = toEnd
	}
}

// downloadLog sends a log as it was written. It takes as long as it needs.
func (p *fullPage) downloadLog(r request) error {
	log, err := p.openLog(r.Context(), r)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%s.txt", log.container.ID, path.Base(log.file.Name))
	r.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	r.w.Header().Set("Content-Type", "application/octet-stream")
	r.w.Header().Set("Cache-Control", "no-store")
	note := func(missing string) error {
		_, err := io.WriteString(r.w, "\nbobbin: "+missing+"\n")
		return err
	}
	err = log.file.CopyRange(r.Context(), r.w, log.of.Start, log.of.End, func(gap *logs.Gap) error { return note(gap.Error()) })
	if err == nil && log.doubt != nil {
		err = note(log.doubt.Error())
	}
	if err != nil {
		panic(http.ErrAbortHandler) // A connection that breaks off is what tells a browser that the file is not whole.
	}
	return nil
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
