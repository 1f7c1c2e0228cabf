import java.nio.ByteBuffer;
import java.security.PrivilegedExceptionAction;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.security.ContainerTokenIdentifier;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** Takes the stock clients through unmanaged applications, and tells the test what they see. */
public final class StockClients {
  private final YarnConfiguration conf = new YarnConfiguration();
  private final YarnClient yarn = Kit.started(YarnClient.createYarnClient(), conf);

  private interface Part {
    void run(ApplicationId id) throws Exception;
  }

  private StockClients() {}

  public static void main(String[] args) throws Exception {
    StockClients clients = new StockClients();
    clients.look();
    clients.asMaster(clients::runContainer);
    clients.asMaster(clients::overtakeAndKill);
    System.exit(0);
  }

  private void look() throws Exception {
    Kit.tell(yarn.getYarnClusterMetrics().getNumNodeManagers() + " nodes, " + yarn.getNodeReports(NodeState.RUNNING).size()
        + " running, in " + yarn.getQueueInfo("default").getQueuePath());
    Kit.tell(Kit.thrownBy(() -> yarn.getApplicationReport(ApplicationId.newInstance(1, 2))));
    Kit.tell(Kit.thrownBy(() -> yarn.getRMDelegationToken(new Text("renewer"))));
  }

  /** Submits an unmanaged application, and plays a part as a user who holds its token. */
  private void asMaster(Part part) throws Exception {
    ApplicationSubmissionContext submission = yarn.createApplication().getApplicationSubmissionContext();
    submission.setUnmanagedAM(true);
    submission.setAMContainerSpec(Kit.launch(null));
    ApplicationId id = yarn.submitApplication(submission);
    UserGroupInformation user = UserGroupInformation.createRemoteUser("alice");
    user.addToken(Kit.await(() -> yarn.getAMRMToken(id)));
    user.doAs((PrivilegedExceptionAction<Void>) () -> {
      part.run(id);
      return null;
    });
    ApplicationReport report = yarn.getApplicationReport(id);
    Kit.tell(report.getYarnApplicationState() + " " + report.getFinalApplicationStatus() + " " + report.getDiagnostics());
  }

  private void runContainer(ApplicationId id) throws Exception {
    AMRMClient<ContainerRequest> rm = Kit.started(AMRMClient.createAMRMClient(), conf);
    NMClient nodes = Kit.started(NMClient.createNMClient(), conf);
    Kit.tell("registered in " + rm.registerApplicationMaster("", -1, "").getQueue());
    ContainerRequest request = Kit.request();
    rm.addContainerRequest(request);
    Container container = Kit.await(() -> rm.allocate(0).getAllocatedContainers().stream().findAny().orElse(null));
    rm.removeContainerRequest(request);
    Token<ContainerTokenIdentifier> token = ConverterUtils.convertFromYarn(container.getContainerToken(), (Text) null);
    Kit.tell("its token names it: " + token.decodeIdentifier().getContainerID().equals(container.getId()));

    var withService = Kit.launch(null, "true");
    withService.setServiceData(Map.of("shuffle", ByteBuffer.allocate(1)));
    Kit.tell(Kit.thrownBy(() -> nodes.startContainer(container, withService)));
    nodes.startContainer(container, Kit.launch(null, "serve"));
    Kit.tell(yarn.getApplications().size() + " listed, " + yarn.getQueueInfo("default").getApplications().size() + " in "
        + yarn.getAllQueues().size() + " queue of capacity " + yarn.getQueueInfo("default").getCapacity() + ", "
        + yarn.getQueueAclsInfo().get(1).getUserAcls() + ", " + yarn.getResourceTypeInfo().size() + " types, "
        + yarn.getNodeToLabels().size() + " labels, " + yarn.getContainerReport(container.getId()).getAllocatedResource());
    Kit.tell(nodes.getContainerStatus(container.getId(), container.getNodeId()).getState());
    NMClient another = Kit.started(NMClient.createNMClient(), conf);
    Kit.tell(Kit.thrownBy(() -> another.startContainer(container, Kit.launch(null, "again"))));
    nodes.stopContainer(container.getId(), container.getNodeId());
    Kit.tell(Kit.await(() -> rm.allocate(1).getCompletedContainersStatuses().stream().findAny().orElse(null)).getExitStatus());
    rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "all done", "");
  }

  private void overtakeAndKill(ApplicationId id) throws Exception {
    YarnConfiguration pinging = new YarnConfiguration(conf);
    pinging.setInt("ipc.ping.interval", 400);
    ApplicationMasterProtocol rm = ClientRMProxy.createRMProxy(pinging, ApplicationMasterProtocol.class);
    RegisterApplicationMasterRequest register = RegisterApplicationMasterRequest.newInstance("", -1, "");
    rm.registerApplicationMaster(register);
    Kit.tell("about to allocate");
    var slow = new FutureTask<>(() -> rm.allocate(AllocateRequest.newBuilder().build()).getResponseId());
    new Thread(slow).start();
    Kit.tell("allocating");
    Thread.sleep(1300);
    Kit.tell(Kit.thrownBy(() -> rm.registerApplicationMaster(register)));
    Kit.tell("the slow call is done: " + slow.isDone());
    Kit.tell("its response id is " + slow.get());
    // This user holds a token, so it opens with SASL even here.
    Kit.started(YarnClient.createYarnClient(), conf).killApplication(id, "for a reason");
  }
}
