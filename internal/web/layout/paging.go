package layout

import (
	"maps"
	"net/url"
	"strconv"
)

// PageRows is how many rows of a long table are shown at a time.
const PageRows = 50

// Paging says where one page of rows lies in a long table. Previous and Next are links, or empty.
type Paging struct {
	First, Last, Total int
	Previous, Next     string
}

// Paginate returns the page of rows that the query's parameter key names, or the nearest one.
// The key is also the id of the table's section, to which the links scroll.
func Paginate[T any](rows []T, query url.Values, key string) ([]T, Paging) {
	place := PageAmong(len(rows), query, key)
	return rows[place.First-1 : place.Last], place
}

// PageNumber returns the page that a query asks for, from 1.
func PageNumber(query url.Values, key string) int {
	number, _ := strconv.Atoi(query.Get(key)) // Anything else is the first page.
	return max(number, 1)
}

// PageAmong is Paginate for a caller that does not hold all the rows.
func PageAmong(total int, query url.Values, key string) Paging {
	pages := max((total+PageRows-1)/PageRows, 1)
	number := min(PageNumber(query, key), pages)
	place := Paging{First: (number-1)*PageRows + 1, Last: min(number*PageRows, total), Total: total}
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
	return place
}
