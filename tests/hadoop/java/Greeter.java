import java.io.File;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.ApplicationConstants.Environment;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * A whole Java application, whose two containers each copy a greeting into a folder. `submit FOLDER` runs it twice:
 * once as it should be, and once with a master that exits without unregistering.
 */
public final class Greeter {
  private static final int TASKS = 2;
  private static final YarnConfiguration CONF = new YarnConfiguration();

  private Greeter() {}

  public static void main(String[] args) throws Exception {
    if (args[0].equals("submit")) {
      YarnClient yarn = Kit.started(YarnClient.createYarnClient(), CONF);
      for (String kind : List.of("sound", "faulty")) {
        ApplicationId id = submit(yarn, kind, args[1]);
        Kit.tell(id + " " + Kit.await(() -> {
          FinalApplicationStatus status = yarn.getApplicationReport(id).getFinalApplicationStatus();
          return status == FinalApplicationStatus.UNDEFINED ? null : status;
        }));
      }
    } else {
      master(args[0].equals("sound"), new File(System.getenv("FOLDER")));
    }
    System.exit(0);
  }

  private static ApplicationId submit(YarnClient yarn, String kind, String folder) throws Exception {
    ApplicationSubmissionContext submission = yarn.createApplication().getApplicationSubmissionContext();
    submission.setResource(Kit.SIZE);
    submission.setMaxAppAttempts(1);
    Map<String, String> environment = Map.of("JAVA_HOME", System.getProperty("java.home"), "FOLDER", folder, "CLASSPATH",
        Environment.HADOOP_CONF_DIR.$() + "<CPS>" + System.getenv("TEST_CLASSES"));
    submission.setAMContainerSpec(Kit.launch(environment, Environment.JAVA_HOME.$$() + "/bin/java",
        System.getenv("TEST_OPTIONS"), "Greeter", kind, "1><LOG_DIR>/stdout", "2><LOG_DIR>/stderr"));
    return yarn.submitApplication(submission);
  }

  private static void master(boolean unregisters, File folder) throws Exception {
    AMRMClient<ContainerRequest> rm = Kit.started(AMRMClient.createAMRMClient(), CONF);
    NMClient nodes = Kit.started(NMClient.createNMClient(), CONF);
    rm.registerApplicationMaster(System.getenv("NM_HOST"), -1, "");
    ArrayDeque<ContainerRequest> open = new ArrayDeque<>();
    while (open.size() < TASKS) {
      open.add(Kit.request());
      rm.addContainerRequest(open.getLast());
    }
    File greeting = new File(folder, "greeting");
    LocalResource file = LocalResource.newInstance(URL.fromURI(greeting.toURI()), LocalResourceType.FILE,
        LocalResourceVisibility.APPLICATION, 0, greeting.lastModified());
    boolean hasFailed = false;
    for (int ended = 0; ended < TASKS; Thread.sleep(20)) {
      var reply = rm.allocate((float) ended / TASKS);
      for (Container container : reply.getAllocatedContainers()) {
        rm.removeContainerRequest(open.remove());
        var launch = Kit.launch(Map.of("TARGET", folder + "/$CONTAINER_ID"), "cp", "words", "$TARGET");
        launch.setLocalResources(Map.of("words", file));
        nodes.startContainer(container, launch);
      }
      for (ContainerStatus status : reply.getCompletedContainersStatuses()) {
        ended++;
        hasFailed |= status.getExitStatus() != 0;
      }
    }
    if (unregisters) {
      rm.unregisterApplicationMaster(hasFailed ? FinalApplicationStatus.FAILED : FinalApplicationStatus.SUCCEEDED, "", "");
    }
  }
}
