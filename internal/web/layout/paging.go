package layout

import (
	"maps"
	"net/url"
	"strconv"
)

const pageRows = 50

// Paging says where one page of rows lies in a long table. Previous and Next are links, or empty.
type Paging struct {
	First, Last, Total int
	Previous, Next     string
}

// Paginate returns the page of rows that the query's parameter key names, or the nearest one.
// The key is also the id of the table's section, to which the links scroll.
func Paginate[T any](rows []T, query url.Values, key string) ([]T, Paging) {
	pages := max((len(rows)+pageRows-1)/pageRows, 1)
	number, _ := strconv.Atoi(query.Get(key)) // Anything else is the first page.
	number = min(max(number, 1), pages)
	first, last := (number-1)*pageRows, min(number*pageRows, len(rows))
	place := Paging{First: first + 1, Last: last, Total: len(rows)}
	link := func(number int) string {
		other := maps.Clone(query)
		other.Set(key, strconv.Itoa(number))
		return "?" + other.Encode() + "#" + key
	}
	if number > 1 {
		place.Previous = link(number - 1)
	}
	if number < pages {
		place.Next = link(number + 1)
	}
	return rows[first:last], place
}
