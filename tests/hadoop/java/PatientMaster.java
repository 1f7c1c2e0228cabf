import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** An ApplicationMaster that has only a token file, and lives through a restart and a change of keys. */
public final class PatientMaster {
  private PatientMaster() {}

  public static void main(String[] args) throws Exception {
    AMRMClient<ContainerRequest> rm = Kit.started(AMRMClient.createAMRMClient(), new YarnConfiguration());
    rm.registerApplicationMaster("", -1, "");
    ContainerRequest request = Kit.request();
    rm.addContainerRequest(request);
    Kit.tell("registered");
    var container = Kit.await(() -> rm.allocate(0).getAllocatedContainers().stream().findAny().orElse(null));
    rm.removeContainerRequest(request);
    rm.releaseAssignedContainer(container.getId());
    rm.allocate(0);
    Kit.tell("got a container of epoch " + (container.getId().getContainerId() >> 40));
    boolean isNew;
    do {
      isNew = rm.allocate(0).getAMRMToken() != null;
      Kit.tell("got a new token: " + isNew);
    } while (!isNew);
    rm.allocate(0);
    Kit.tell("falling idle");
    Thread.sleep(11_000);
    rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
    Kit.tell("unregistered");
    System.exit(0);
  }
}
