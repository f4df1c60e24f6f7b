// Package weblogs reads container logs from the web service of a YARN node manager. That service
// wraps each file in a header and a trailer, which this package removes. It can send a file's last
// N bytes but cannot start at an offset, so this package works out how many to ask for.
package weblogs

import (
	"bufio"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/records"
)

const (
	maxListing = 16 << 20
	maxHeader  = 16 << 10
	// firstWindow is how much of a file's end the first request asks for.
	firstWindow = 4 << 10
	// maxTries limits the requests for a file that keeps growing past the part that was asked for.
	// The last try fetches the whole file, which is sure to include the offset.
	maxTries = 5
)

// Client reads logs from any node of one cluster.
type Client struct {
	// HTTP adds the cluster's authentication. It must not follow redirects: a
	// node sends one to a log server for logs that it no longer has.
	HTTP interface {
		Do(*http.Request) (*http.Response, error)
	}
	HTTPS bool
}

// Ended reports whether a container's logs are final, because its node has finished with it or does
// not know it.
func (c Client) Ended(ctx context.Context, container records.Container) (bool, error) {
	body, err := c.get(ctx, container, "", "application/xml", url.Values{})
	if errors.Is(err, records.ErrNotFound) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	defer body.Close()
	var report struct {
		State string `xml:"state"`
	}
	if err := xml.NewDecoder(io.LimitReader(body, maxListing)).Decode(&report); err != nil {
		return false, fmt.Errorf("read the state of %s from %s: %w", container.ID, container.NodeAddress, err)
	}
	return report.State == "DONE", nil
}

// LogFiles lists the files that the node still holds for a container.
func (c Client) LogFiles(ctx context.Context, container records.Container) ([]records.LogFile, error) {
	// The listing is read as XML, because the structure of the JSON varies with the number of
	// entries and with Hadoop's version.
	body, err := c.get(ctx, container, "/logs", "application/xml", url.Values{})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var listing struct {
		Sets []struct {
			Kind  string `xml:"logAggregationType"`
			Files []struct {
				Name string `xml:"fileName"`
				Size int64  `xml:"fileSize"`
			} `xml:"containerLogInfo"`
		} `xml:"containerLogsInfo"`
	}
	if err := xml.NewDecoder(io.LimitReader(body, maxListing)).Decode(&listing); err != nil {
		return nil, fmt.Errorf("read the list of logs from %s: %w", container.NodeAddress, err)
	}
	var files []records.LogFile
	for _, set := range listing.Sets {
		if set.Kind != "LOCAL" {
			continue
		}
		for _, file := range set.Files {
			files = append(files, records.LogFile{Name: LogName(file.Name), Size: file.Size})
		}
	}
	return files, nil
}

// ReadLog returns a file's bytes from offset to its present end. It asks for
// a window at the file's end, and widens that until it reaches back to offset.
func (c Client) ReadLog(ctx context.Context, container records.Container, name string, offset int64) (io.ReadCloser, error) {
	window, slack := int64(firstWindow), int64(firstWindow)
	for try := 1; ; try++ {
		query := url.Values{}
		whole := offset <= slack || try == maxTries
		if !whole {
			query.Set("size", strconv.FormatInt(-window, 10))
		}
		log, err := c.open(ctx, container, name, query)
		if err != nil {
			return nil, err
		}
		length := log.remaining
		if !whole {
			log.remaining = min(length, window)
		}
		if start := length - log.remaining; start <= offset {
			if _, err := io.CopyN(io.Discard, log, min(offset-start, log.remaining)); err != nil {
				log.Close()
				return nil, err
			}
			return log, nil
		}
		log.Close()
		slack *= 8
		window = length - offset + max(slack, (length-offset)/8)
	}
}

// open reads the header, and leaves the file's whole length in remaining.
func (c Client) open(ctx context.Context, container records.Container, name string, query url.Values) (*content, error) {
	body, err := c.get(ctx, container, "/logs/"+url.PathEscape(strings.ReplaceAll(name, "/", storedSlash)), "text/plain", query)
	if err != nil {
		return nil, err
	}
	log := &content{body: body, reader: bufio.NewReader(body)}
	if log.remaining, err = readHeader(log.reader); err != nil {
		body.Close()
		return nil, fmt.Errorf("read %s from %s: %w", name, container.NodeAddress, err)
	}
	return log, nil
}

func readHeader(reader *bufio.Reader) (length int64, err error) {
	length = -1
	for total := 0; total < maxHeader; {
		line, err := reader.ReadSlice('\n')
		if errors.Is(err, records.ErrUnavailable) {
			return 0, err
		} else if err != nil {
			break
		}
		total += len(line)
		switch key, text, _ := strings.Cut(strings.TrimSpace(string(line)), ":"); {
		case key == "LogLength":
			if length, err = strconv.ParseInt(text, 10, 64); err != nil {
				return 0, err
			}
		case key == "LogContents" && length >= 0:
			return length, nil
		case key == "End of LogType" && total == len(line):
			return 0, nil // Hadoop 2 sends the header with the first bytes, so an empty file has none.
		}
	}
	return 0, errors.New("the reply has no log header")
}

// content is the bytes between header and trailer. They are told apart by
// count, since a log may hold anything, a trailer included.
type content struct {
	body      io.Closer
	reader    *bufio.Reader
	remaining int64
}

func (c *content) Read(p []byte) (int, error) {
	if c.remaining == 0 {
		return 0, io.EOF
	}
	n, err := c.reader.Read(p[:min(int64(len(p)), c.remaining)])
	if c.remaining -= int64(n); err != nil && c.remaining > 0 {
		return n, fmt.Errorf("%w: the log broke off %d bytes early (%s)", records.ErrUnavailable, c.remaining, err.Error())
	}
	return n, nil
}

// Close reads a short remainder, so that the connection can be used again.
func (c *content) Close() error {
	if c.remaining <= firstWindow {
		_, _ = c.reader.Discard(2 * firstWindow) // meeting the end is the aim
	}
	return c.body.Close()
}

// replyBody makes a reply that breaks off, as when its node restarts, match records.ErrUnavailable.
type replyBody struct{ io.ReadCloser }

func (b replyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", records.ErrUnavailable, err)
	}
	return n, err
}

func (c Client) get(ctx context.Context, container records.Container, suffix, accept string, query url.Values) (io.ReadCloser, error) {
	return c.getPath(ctx, container, fmt.Sprintf("/ws/v1/node/containers/%s%s?%s", container.ID, suffix, query.Encode()), accept)
}

func (c Client) getPath(ctx context.Context, container records.Container, path, accept string) (io.ReadCloser, error) {
	if container.NodeAddress == "" {
		return nil, fmt.Errorf("%w: the node of %s is not known", records.ErrNotFound, container.ID)
	}
	scheme := "http"
	if c.HTTPS {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+container.NodeAddress+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	response, err := c.HTTP.Do(request)
	switch {
	case err == nil && response.StatusCode == http.StatusOK:
		return replyBody{response.Body}, nil
	case err == nil && accept == "application/xml" && isErrorPage(response):
		// Older releases fail to write an error as XML, which hides the error. They can write it as JSON.
		response.Body.Close()
		again, err := c.getPath(ctx, container, path, "application/json")
		if err != nil {
			return nil, err
		}
		again.Close()
		return nil, refusal(container.NodeAddress, response)
	case err == nil:
		defer response.Body.Close()
		return nil, refusal(container.NodeAddress, response)
	case ctx.Err() != nil, errors.Is(err, records.ErrDenied):
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", records.ErrUnavailable, err)
}
