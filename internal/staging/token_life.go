package staging

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// clusterReplacesKey is the setting with which a resource manager fetches new HDFS tokens for its
// nodes. They use them to fetch files and to aggregate logs, but pass them to no process.
const clusterReplacesKey = "yarn.resourcemanager.proxy-user-privileges.enabled"

// TokenLife says how long an application can use HDFS on a secure cluster. It holds no secret.
type TokenLife struct {
	// End is when the first of the tokens that it was submitted with ends.
	End time.Time `json:"end"`
	// Login is how the submitter was logged in, and Proxy whether that was to act for another user.
	Login login.Method `json:"login"`
	Proxy bool         `json:"proxy"`
	// MasterReplaces means that the master has a keytab, and fetches new tokens for new containers.
	MasterReplaces bool `json:"masterReplaces"`
	// ClusterReplaces means that the submitter's configuration says that nodes get new tokens too.
	ClusterReplaces bool `json:"clusterReplaces"`
}

// TokenLife says how long the tokens of an application submitted now would last. It fetches some to
// find out, which nobody renews. It returns nil if the application would need none.
func (a *Area) TokenLife(ctx context.Context) (*TokenLife, error) {
	if !a.needsTokens() {
		return nil, nil
	}
	user := login.New(a.cfg.Login())
	name, err := user.User()
	if err != nil {
		return nil, err
	}
	credentials, _, err := a.fetchTokens(ctx, &Manifest{Folder: a.files.URL(a.root), User: name}, nil)
	if err != nil {
		return nil, err
	}
	keys, err := user.KeysForMaster()
	if err != nil {
		return nil, err
	}
	return a.lifeOf(credentials, keys != nil)
}

func (a *Area) lifeOf(credentials tokens.Credentials, masterHasKeys bool) (*TokenLife, error) {
	first, found := credentials.FirstToEnd()
	if !found {
		return nil, nil
	}
	who, err := login.New(a.cfg.Login()).Describe()
	if who.Method != "" {
		err = nil // A token file may hold one that has ended, and that this application does not need.
	}
	return &TokenLife{
		End: first.End.UTC(), Login: who.Method, Proxy: who.Proxy,
		MasterReplaces: masterHasKeys, ClusterReplaces: conf.Conf(a.cfg.HadoopConf).Bool(clusterReplacesKey, false),
	}, err
}

// Advice says, in whole sentences, what the end of the tokens means and what to do about it.
func (l TokenLife) Advice(now time.Time) string {
	ends := "end at " + l.End.In(now.Location()).Format(time.RFC3339)
	if now.After(l.End) {
		ends = "ended" + ends[len("end"):]
	}
	switch {
	case l.MasterReplaces && l.ClusterReplaces:
		return "The master has the keytab. It and the cluster replace the first HDFS tokens, which " + ends + "."
	case l.MasterReplaces:
		return "The master has the keytab, and replaces the first HDFS tokens, which " + ends + ". " +
			"From then on, a master that dies may not start again and logs may not be aggregated, unless the cluster sets " + clusterReplacesKey + "."
	}
	remedy := "submit it with --keytab"
	if l.Proxy {
		remedy = "submit it with the user's own keytab; a proxy's is never sent to the master"
	}
	return "The application's HDFS tokens " + ends + ", and it may fail at any time after that. To run for longer, " + remedy + "."
}

// TokenTrouble finds, in the diagnostics of a master that has died, the two ways in which an application's
// tokens can be the cause: its node's being refused them, and its own report that one has ended. Each is
// in plain words, or empty.
func TokenTrouble(diagnostics string) (refused, ended string) {
	if tokens.NodeWasRefused(diagnostics) {
		refused = tokens.NodeRefusal
	}
	return refused, tokens.FindEnded(diagnostics)
}
