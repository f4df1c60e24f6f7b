package doctor

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/staging"
)

func (e *examination) login(context.Context) finding {
	who, err := login.New(e.site.Login()).Describe()
	if err != nil {
		return failure(err, "")
	}
	return found(Passed, "%s", who)
}

func (e *examination) tokens(ctx context.Context) finding {
	if !conf.Conf(e.site.HadoopConf).Kerberos() {
		return found(Passed, "none are needed without Kerberos")
	}
	area, err := staging.Open(ctx, e.site, e.rm)
	if err != nil {
		return found(Skipped, "it needs the staging folder")
	}
	defer area.Close()
	life, err := area.TokenLife(ctx)
	switch {
	case err != nil:
		return failure(err, "")
	case life == nil:
		return found(Passed, "none are needed, since no HDFS is used")
	}
	status, now := Warning, time.Now()
	if life.MasterReplaces && life.ClusterReplaces {
		status = Passed
	}
	return found(status, "they last %s. %s", life.End.Sub(now).Round(time.Second), life.Advice(now))
}
