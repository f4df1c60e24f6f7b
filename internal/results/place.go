// Package results saves what an application's tasks and instances produce, reads it back, and works
// out what is left to run. An instance counts as a task here, with its index as the number.
//
// Each submit makes a claim on the folder of results. The claim with the highest number describes it.
//
//	FOLDER/SERVICE/N/                     the files and output of task N
//	FOLDER/.bobbin/claim-K/claim.json     the services, and what they run
//	  inputs/SERVICE                      a line for each task
//	  records/SERVICE/NAME                the records that one writer has appended
//	  partial/                            runs that are still being written
//	  application.json                    the application, noted just before it is submitted
//	  moves.jsonl, moving/                a resume's renumbering, until it is complete
//	FOLDER/.bobbin/set-aside/K/SERVICE/N  results for which claim K had no use
//
// Containers that cannot reach the folder save to a store, under the user's staging root. A store is
// laid out as a claim is, but its files of records are packs, which hold the runs' files too. A client
// fetches them into the folder after the application's end.
//
//	ROOT/results/CLAIM-ID/                a store
//	ROOT/results/APPLICATION.json         the Place of an application's results
package results

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
)

// Variable is the environment variable that names the results in a container.
const Variable = "BOBBIN_RESULTS"

// version is that of every file that this package keeps.
const version = 1

// These are the names in the layout above.
const (
	ownFolder       = ".bobbin"
	claimPattern    = "claim-%06d"
	claimFile       = "claim.json"
	inputsFolder    = "inputs"
	recordsFolder   = "records"
	partialFolder   = "partial"
	applicationFile = "application.json"
	setAsideFolder  = "set-aside"
)

// Place says where one application's results go.
type Place struct {
	// Folder is an address, or an absolute path on the submitter's machine.
	Folder string `json:"folder"`
	// Claim is the number of the application's claim on the folder. ID tells it from the claims that
	// other folders have had at the same path.
	Claim int    `json:"claim"`
	ID    string `json:"id"`
	// Store is the address of the store, if containers cannot reach the folder.
	Store string `json:"store,omitempty"`
	// Umask is taken from the modes of results in HDFS. A local filesystem applies the process's own.
	Umask fs.FileMode `json:"umask,omitempty"`
}

// ForContainers returns the value of Variable.
func (p Place) ForContainers() string { return cmp.Or(p.Store, p.Folder) }

// claimPath returns where a claim lies within its folder.
func claimPath(number int) string { return path.Join(ownFolder, fmt.Sprintf(claimPattern, number)) }
