import com.fasterxml.jackson.databind.JsonNode;
import java.lang.reflect.Proxy;
import java.util.*;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.RMStateStore;
import org.apache.hadoop.yarn.server.resourcemanager.reservation.Plan;
import org.apache.hadoop.yarn.server.resourcemanager.reservation.PlanFollower;
import org.apache.hadoop.yarn.server.resourcemanager.reservation.ReservationSystem;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.util.Clock;

/** The steps about reservations, and their system on the virtual clock. */
final class Reservations {
  /** Time 0 of a script. */
  static final long ORIGIN = 1_700_178_480_000L;
  private static final Map<String, ReservationRequestInterpreter> ORDERS = Map.of(
      "any", ReservationRequestInterpreter.R_ANY, "all", ReservationRequestInterpreter.R_ALL,
      "in_order", ReservationRequestInterpreter.R_ORDER, "no_gap", ReservationRequestInterpreter.R_ORDER_NO_GAP);

  private final Map<String, ReservationId> ids = new HashMap<>();

  /** Puts the system on `clock` and `store`, and idles its thread. Returns what that would have run, if there is a system. */
  static Runnable tame(ReservationSystem system, Clock clock, RMStateStore store) throws Exception {
    if (system == null) {
      return null;
    }
    PlanFollower follower = (PlanFollower) Reflect.get(system, "planFollower");
    Reflect.set(follower, "clock", clock);
    for (Plan plan : system.getAllPlans().values()) {
      Reflect.set(plan, "clock", clock);
      Reflect.set(plan, "rmStateStore", store);
      Reflect.set(plan.getReplanner(), "clock", clock);
    }
    Reflect.set(system, "planFollower", Proxy.newProxyInstance(PlanFollower.class.getClassLoader(),
        new Class<?>[] {PlanFollower.class},
        (proxy, method, arguments) -> method.getName().equals("run") ? null : method.invoke(follower, arguments)));
    return follower;
  }

  /** A name that is new gets the next id, whether or not it is then reserved. */
  ReservationId id(JsonNode step) {
    return ids.computeIfAbsent(step.get("reservation").asText(), name -> ReservationId.newInstance(ORIGIN, ids.size() + 1));
  }

  /** The last part of a queue's name, or the name of the reservation that it is for. */
  String shortName(String queue) {
    String last = queue.substring(queue.lastIndexOf('.') + 1);
    return ids.keySet().stream().filter(name -> ids.get(name).toString().equals(last)).findAny().orElse(last);
  }

  /** Returns whether the step is one of these. */
  boolean perform(SteppedRm rm, JsonNode step, Map<String, Object> seen) throws Exception {
    var service = rm.getClientRMService();
    String queue = step.path("queue").asText();
    switch (step.get("op").asText()) {
      case "reserve" -> service.submitReservation(ReservationSubmissionRequest.newInstance(definition(step), queue, id(step)));
      case "update_reservation" -> service.updateReservation(ReservationUpdateRequest.newInstance(definition(step), id(step)));
      case "delete_reservation" -> service.deleteReservation(ReservationDeleteRequest.newInstance(id(step)));
      case "list_reservations" -> {
        var request = ReservationListRequest.newInstance(queue, step.has("reservation") ? id(step).toString() : "",
            ORIGIN + step.path("from").asLong(0), step.has("until") ? ORIGIN + step.get("until").asLong() : Long.MAX_VALUE, true);
        Map<String, Object> listed = new TreeMap<>();
        service.listReservations(request).getReservationAllocationState()
            .forEach(state -> listed.put(shortName(state.getReservationId().toString()), bookings(state)));
        seen.put("reservations", listed);
      }
      case "shares" -> seen.put("shares", shares(rm, queue));
      default -> {
        return false;
      }
    }
    return true;
  }

  private static ReservationDefinition definition(JsonNode step) {
    List<ReservationRequest> stages = new ArrayList<>();
    for (JsonNode stage : step.path("stages")) {
      stages.add(ReservationRequest.newInstance(Script.resource(stage.get("resource")), stage.get("count").asInt(),
          stage.path("gang").asInt(1), stage.get("ms").asLong()));
    }
    return ReservationDefinition.newInstance(ORIGIN + step.get("arrival").asLong(), ORIGIN + step.get("deadline").asLong(),
        ReservationRequests.newInstance(stages, ORDERS.get(step.path("order").asText("all"))), "");
  }

  /** From, until, memory and cores, in order, with none empty and equal neighbours joined. */
  private static List<long[]> bookings(ReservationAllocationState state) {
    List<long[]> blocks = new ArrayList<>();
    List<ResourceAllocationRequest> parts = new ArrayList<>(state.getResourceAllocationRequests());
    parts.sort(Comparator.comparingLong(ResourceAllocationRequest::getStartTime));
    for (ResourceAllocationRequest part : parts) {
      long[] block = {part.getStartTime() - ORIGIN, part.getEndTime() - ORIGIN,
          part.getCapability().getMemorySize(), part.getCapability().getVirtualCores()};
      long[] last = blocks.isEmpty() ? null : blocks.get(blocks.size() - 1);
      if (last != null && last[1] == block[0] && last[2] == block[2] && last[3] == block[3]) {
        last[1] = block[1];
      } else if (block[2] != 0 || block[3] != 0) {
        blocks.add(block);
      }
    }
    return blocks;
  }

  /** The memory that each child of a queue is guaranteed, to the nearest 512 MB. */
  private Map<String, Long> shares(SteppedRm rm, String queue) {
    Map<String, Double> memory = new TreeMap<>();
    if (rm.getResourceScheduler() instanceof CapacityScheduler capacity) {
      capacity.getQueue(queue).getChildQueues().forEach(child -> memory.put(child.getQueuePath(),
          (double) child.getAbsoluteCapacity() * capacity.getClusterResource().getMemorySize()));
    } else {
      var plan = ((FairScheduler) rm.getResourceScheduler()).getQueueManager().getQueue(queue);
      plan.getChildQueues().forEach(child -> memory.put(child.getName(),
          (double) child.getWeight() * plan.getSteadyFairShare().getMemorySize()));
    }
    Map<String, Long> shares = new TreeMap<>();
    memory.forEach((path, amount) -> shares.put(shortName(path), Math.round(amount / 512) * 512));
    return shares;
  }
}
