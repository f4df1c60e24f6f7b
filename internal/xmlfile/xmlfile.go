// Package xmlfile reads the XML files that Hadoop's administrators write, in whatever encoding
// they were saved.
package xmlfile

import (
	"encoding/xml"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewDecoder returns a decoder that heeds a byte order mark, and the encoding that the file declares.
func NewDecoder(source io.Reader) *xml.Decoder {
	decoder := xml.NewDecoder(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil // its byte order mark has already selected the decoder
		}
		charset, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return charset.NewDecoder().Reader(input), nil
	}
	return decoder
}
