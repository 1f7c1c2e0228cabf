import com.fasterxml.jackson.databind.JsonNode;
import java.util.*;
import java.util.function.Function;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.util.Times;

/** The steps by which a client lists things, and those about lifetimes. */
final class Listings {
  private Listings() {}

  static void applications(SteppedRm rm, JsonNode step, Map<String, Object> seen) throws Exception {
    GetApplicationsRequest request = GetApplicationsRequest.newInstance();
    EnumSet<YarnApplicationState> states = EnumSet.noneOf(YarnApplicationState.class);
    Script.texts(step.path("states")).forEach(state -> states.add(YarnApplicationState.valueOf(state)));
    request.setApplicationStates(states);
    request.setApplicationTypes(new HashSet<>(Script.texts(step.path("types"))));
    request.setUsers(new HashSet<>(Script.texts(step.path("users"))));
    request.setQueues(new HashSet<>(Script.texts(step.path("queues"))));
    request.setApplicationTags(new HashSet<>(Script.texts(step.path("tags"))));
    request.setName(step.path("name").asText(null));
    seen.put("applications", rm.getClientRMService().getApplications(request).getApplicationList().stream()
        .map(ApplicationReport::getName).sorted().toList());
  }

  static void attempts(SteppedRm rm, ApplicationId app, Map<String, Object> seen) throws Exception {
    seen.put("attempts", rm.getClientRMService().getApplicationAttempts(GetApplicationAttemptsRequest.newInstance(app))
        .getApplicationAttemptList().stream()
        .map(it -> List.of(it.getApplicationAttemptId().getAttemptId(), it.getYarnApplicationAttemptState())).toList());
  }

  static void containers(SteppedRm rm, ApplicationAttemptId attempt, Function<ContainerId, String> name,
      Map<String, Object> seen) throws Exception {
    seen.put("containers", rm.getClientRMService().getContainers(GetContainersRequest.newInstance(attempt)).getContainerList()
        .stream().map(it -> List.of(name.apply(it.getContainerId()), it.getAssignedNode().getHost()))
        .sorted(Comparator.comparing(Object::toString)).toList());
  }

  static void labels(SteppedRm rm, Map<String, Object> seen) throws Exception {
    var service = rm.getClientRMService();
    var nodes = service.getLabelsToNodes(GetLabelsToNodesRequest.newInstance()).getLabelsToNodes();
    Map<String, Object> labels = new TreeMap<>();
    for (NodeLabel label : service.getClusterNodeLabels(GetClusterNodeLabelsRequest.newInstance()).getNodeLabelList()) {
      var hosts = nodes.getOrDefault(label.getName(), Set.of()).stream().map(NodeId::getHost).distinct().sorted();
      labels.put(label.getName(), List.of(label.isExclusive(), hosts.toList()));
    }
    seen.put("labels", labels);
  }

  /** Lifetimes follow the real clock, so they are given in seconds from the submission. */
  static void lifetime(SteppedRm rm, ApplicationId id, JsonNode step, Map<String, Object> seen) throws Exception {
    var app = rm.getRMContext().getRMApps().get(id);
    if (step.has("seconds")) {
      String time = Times.formatISO8601(app.getSubmitTime() + step.get("seconds").asLong() * 1000);
      rm.getClientRMService().updateApplicationTimeouts(
          UpdateApplicationTimeoutsRequest.newInstance(id, new HashMap<>(Map.of(ApplicationTimeoutType.LIFETIME, time))));
    }
    Long expiry = app.getApplicationTimeouts().get(ApplicationTimeoutType.LIFETIME);
    if (expiry != null) {
      seen.put("lifetime", (expiry - app.getSubmitTime()) / 1000);
    }
  }
}
