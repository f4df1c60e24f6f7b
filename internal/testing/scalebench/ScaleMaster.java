import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.api.async.AMRMClientAsync;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.Records;

/**
 * Hadoop's side of make bench-scale. It does what master/main.go does.
 *
 * <p>Usage: ScaleMaster CONTAINERS HEARTBEAT_MILLISECONDS
 */
public class ScaleMaster extends AMRMClientAsync.AbstractCallbackHandler {
  static final int MOST_WAITING = 2_000, CANCEL_EVERY = 5_000, KINDS = 12;

  // Each kind of request has one id, its index here, which costs the client far less than an id for each request.
  final List<ArrayDeque<ContainerRequest>> waiting = new ArrayList<>();
  // The numbers of the containers that met a request, and so were not surplus.
  final BitSet wanted = new BitSet();
  final CountDownLatch done = new CountDownLatch(1);
  AMRMClientAsync<ContainerRequest> client;
  int total, asked, cancelled, received, ended;

  synchronized void askForMore() {
    for (; asked - cancelled < Math.min(total, received + MOST_WAITING); asked++) {
      int kind = asked % KINDS;
      ContainerRequest request = new ContainerRequest(
          Resource.newInstance(512 << (kind % 4), 1 + kind % 2), null, null, Priority.newInstance(1 + kind % 3), kind);
      waiting.get(kind).add(request);
      client.addContainerRequest(request);
    }
  }

  @Override
  public synchronized void onContainersAllocated(List<Container> containers) {
    for (Container container : containers) {
      client.releaseAssignedContainer(container.getId());
      ContainerRequest request = waiting.get((int) container.getAllocationRequestId()).poll();
      if (request == null) {
        continue;
      }
      client.removeContainerRequest(request);
      wanted.set((int) container.getId().getContainerId());
      if (++received % CANCEL_EVERY == 0) {
        ArrayDeque<ContainerRequest> kind = waiting.get(received / CANCEL_EVERY % KINDS);
        cancelled += kind.size();
        kind.forEach(client::removeContainerRequest);
        kind.clear();
      }
      askForMore();
    }
  }

  @Override
  public synchronized void onContainersCompleted(List<ContainerStatus> statuses) {
    for (ContainerStatus status : statuses) {
      if (wanted.get((int) status.getContainerId().getContainerId()) && ++ended == total) {
        System.out.println("done " + received + " " + cancelled);
        done.countDown();
      }
    }
  }

  @Override
  public void onError(Throwable error) {
    error.printStackTrace();
    System.exit(1);
  }

  @Override
  public void onShutdownRequest() {
    onError(new IllegalStateException("the resource manager ended the attempt"));
  }

  @Override
  public void onContainersUpdated(List<UpdatedContainer> containers) {}

  @Override
  public void onNodesUpdated(List<NodeReport> nodes) {}

  @Override
  public float getProgress() {
    return 0;
  }

  /** Submits an application whose master is this process, and takes its token. */
  static void submit(YarnConfiguration conf) throws Exception {
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(conf);
      yarn.start();
      ApplicationSubmissionContext application = yarn.createApplication().getApplicationSubmissionContext();
      application.setApplicationName("scale");
      application.setUnmanagedAM(true);
      application.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
      ApplicationId id = yarn.submitApplication(application);
      while (yarn.getAMRMToken(id) == null) {
        Thread.sleep(50);
      }
      UserGroupInformation.getCurrentUser().addToken(yarn.getAMRMToken(id));
    }
  }

  public static void main(String[] args) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    submit(conf);
    ScaleMaster master = new ScaleMaster();
    master.total = Integer.parseInt(args[0]);
    for (int kind = 0; kind < KINDS; kind++) {
      master.waiting.add(new ArrayDeque<>());
    }
    master.client = AMRMClientAsync.createAMRMClientAsync(Integer.parseInt(args[1]), master);
    master.client.init(conf);
    master.client.start();
    master.client.registerApplicationMaster("", 0, "");
    System.out.println("registered");
    master.askForMore();
    master.done.await();
    System.in.transferTo(OutputStream.nullOutputStream());
    master.client.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
    master.client.stop();
  }
}
