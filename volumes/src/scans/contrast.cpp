#include "volumes/src/scans/contrast.h"

#include <fmt/format.h>

#include "base/internal/letter_case.h"
#include "volumes/src/scans/formats.h"

namespace mri::scans {
namespace {

using Signs = std::initializer_list<std::string_view>;

// A series' name or image type, for finding words in.
class Wording {
 public:
  explicit Wording(const std::string& text) : whole_(caseless(text)) {
    for (const char32_t letter : whole_) {
      const bool is_part = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter > 127;
      if (is_part || words_.back() != ' ') words_ += is_part ? letter : ' ';
      if (letter == '+') words_ += U"+ ";
    }
    words_ += ' ';
  }

  // A sign's spaces stand for the edges of words, of which + is one. One with * or / is looked for as it is.
  [[nodiscard]] bool has(Signs signs) const {
    return std::ranges::any_of(signs, [&](std::string_view sign) {
      return (sign.find_first_of("*/") == std::string_view::npos ? words_ : whole_).find(caseless(sign)) !=
             std::u32string::npos;
    });
  }

 private:
  std::u32string whole_, words_ = U" ";
};

ContrastCall unplaced(std::string why) { return {"", std::move(why)}; }

// Among those that the physics allow.
ContrastCall by_name(const Wording& name, Signs allowed) {
  const bool t1 = name.has({" t1", "t1w", "mprage", "mp rage", "spgr", "bravo"});
  std::vector<std::string_view> named;
  if (t1) named.emplace_back("t1");
  if (!t1 && name.has({"flair", "dark fluid", "da fl"})) {
    named.emplace_back("flair");
  } else if (name.has({"stir", " tirm "})) {
    named.emplace_back("stir");
  } else if (name.has({" swi", "swan"})) {
    named.emplace_back("swi");
  } else if (name.has({" t2", "t2w"}) && !name.has({"t2*", "t2star", "t2 star"})) {
    named.emplace_back("t2");
  }
  if (name.has({" pd ", " pdw", " dp ", "proton"})) named.emplace_back("pd");
  if (name.has({"dwi", " diff"})) named.emplace_back("dwi");
  if (named.size() == 1 && std::ranges::count(allowed, named.front()) > 0) return {std::string(named.front())};
  return unplaced("neither its physics nor its name settle its contrast");
}

ContrastCall without_times(const Acquisition& how, const Wording& name) {
  for (const auto& [stated, contrast] :
       {std::pair("T1", "t1"), {"PROTON_DENSITY", "pd"}, {"FLUID_ATTENUATED", "flair"}, {"STIR", "stir"}}) {
    if (how.stated_contrast == stated) return {contrast};
  }
  if (how.stated_contrast == "T2" && how.spin_echo && !how.prepared) return {"t2"};
  return by_name(name, {"t1", "t2", "flair", "pd", "stir", "dwi", "swi"});
}

ContrastCall of_spin_echo(const Acquisition& how, const Wording& name) {
  const double repetition = how.repetition_time, echo = how.echo_time, inversion = how.inversion_time;
  if (how.echoes > 2) return unplaced("it is one of many spin echoes");
  if (inversion >= 1400)
    return echo >= 60 && !name.has({" dir "}) ? ContrastCall{"flair"} : by_name(name, {"t1", "flair"});
  if (inversion > 320) return echo <= 40 ? ContrastCall{"t1"} : by_name(name, {"flair"});
  // A pulse that inverts only the fat has such a time too.
  const bool inverts_only_fat = name.has({"spair", "spir"}) || (how.suppresses_fat && !name.has({"stir", "tirm"}));
  if (inversion >= 80 && !inverts_only_fat) return {"stir"};
  if (how.prepared && inversion == 0 && (!how.spin_echo || name.has({"flair", "stir", "tirm"})))
    return by_name(name, {"t1", "flair", "stir"});
  if (echo > 600) return unplaced("it shows only fluid");
  if (echo >= 65) return repetition >= 500 ? ContrastCall{"t2"} : by_name(name, {"t2"});
  if (repetition <= 1000 && echo <= 35) return {"t1"};
  if (repetition >= 1500 && echo <= 48) return {"pd"};
  return repetition >= 1500 ? by_name(name, {"t2", "pd"}) : by_name(name, {"t1", "t2", "pd"});
}

ContrastCall of_gradient_echo(const Acquisition& how, const Wording& name) {
  const double repetition = how.repetition_time, echo = how.echo_time, flip = how.flip_angle;
  if (name.has({"trufi", "truefisp", " tfi", "fiesta", "bffe", "btfe", " b ffe", " b tfe", "ssfp", "ciss", "dess",
                " de3d", " ci3d"}))
    return unplaced("it is a steady-state sequence");
  if (echo >= 13)
    return how.is_3d && repetition < 100 && flip <= 30 && !name.has({"medic", "merge", " me3d"})
               ? ContrastCall{"swi"}
               : by_name(name, {"swi"});
  if (how.echoes > 1) return unplaced("it is one of several gradient echoes");
  if (echo < 9 && (how.inversion_time > 0 || how.prepared)) return {"t1"};
  // A balanced sequence has such short times too, with a wide flip.
  const bool is_short = repetition <= 50 && flip >= 8 && (flip <= 35 || how.spoiled);
  if (echo < 9 && (is_short || (repetition > 50 && repetition <= 500 && flip >= 50))) return {"t1"};
  return by_name(name, {"t1"});
}

ContrastCall by_physics(const StackInfo& stack, const Wording& name) {
  const Acquisition& how = stack.acquisition;
  if (how.highest_b_value > 50) {
    const bool is_highest = is_same_b_value(stack.b_value.value_or(0), how.highest_b_value);
    return is_highest ? ContrastCall{"dwi"} : unplaced("its series has a higher b-value");
  }
  if (how.volumes > 1) return unplaced(fmt::format("its series has {} volumes", how.volumes));
  if (how.echo_planar)
    return stack.b_value ? unplaced("it is echo-planar, with no diffusion weighting") : by_name(name, {"dwi", "swi"});
  if (how.repetition_time <= 0 || how.echo_time <= 0) return without_times(how, name);
  const bool is_unstated = how.spin_echo == how.gradient_echo;
  const bool is_gradient =
      is_unstated ? how.echo_time < 50 && (how.repetition_time < 200 || (how.flip_angle > 0 && how.flip_angle < 45))
                  : how.gradient_echo;
  return is_gradient ? of_gradient_echo(how, Wording(stack.description + ' ' + how.sequence)) : of_spin_echo(how, name);
}

// Some sites enter the agent for the whole study, so a name that says "before" overrules it.
bool is_after_agent(const Acquisition& how, const Wording& name) {
  const Signs agents = {" gd ", " gad", " km ", " ce ", " cm ", " mdc ", " inj", " contrast", " kontrast", " контраст"};
  for (const std::string before :
       {" no",    " non", " without", " before", " vor", " ohne", " avant", " sans", " sin", " antes",
        " senza", " sem", " zonder",  " voor",   " bez", " utan", " uden",  " uten", " до",  " без"}) {
    if (std::ranges::any_of(agents, [&](std::string_view agent) { return name.has({before + std::string(agent)}); }))
      return false;
  }
  if (name.has({" + c ", " c + ", " t1c ", " t1ce ", " + gd ", " + gad", " + km ", " + ce "})) return true;
  if (name.has({" precon",  " pregad",    " prä ",   " prae ",  " präkm",      "nativ",       " natif",
                " sans ",   " senza ",    " ohne ",  "without", " wo ",        "w/o",         " noncon",
                " non con", "unenhanced", " plain ", " без ",   "kontrastsiz", "kontrastsız", "平扫",
                "単純",     "造影前",     "增强前",  "조영전",  "조영 전"}) ||
      (name.has({" pre "}) && !name.has({" pre op"})))
    return false;
  return how.has_agent || name.has(agents) || name.has({" postc", " postg", " postk", "增强", "造影", "조영"}) ||
         (name.has({" post "}) && !name.has({" post op", " post fossa"}));
}

}  // namespace

ContrastCall tell_contrast(const StackInfo& stack) {
  const Wording name(stack.description), type(stack.image_type);
  const Acquisition& how = stack.acquisition;
  if (stack.modality != "MR") return unplaced("it is not MRI");
  if (stack.localiser || how.planes > 2 ||
      name.has(
          {"locali", "lokali", "локал", "定位", "pilot", "repérage", "reperage", " cal ", "calibration", "refscan"}))
    return unplaced("it is a localiser or a calibration");
  if (type.has({" eadc ", " exp"}) || name.has({"eadc", "exponential"})) return unplaced("it is a derived picture");
  const bool is_reformatted = type.has({" mpr ", "reformat", "projection", " mip", " mnip ", " minip "}) ||
                              name.has({" mip ", " minip ", " mnip "});
  const bool is_derived = type.has({" derived "}) || is_reformatted;
  const bool is_named_adc = name.has({" adc", " dadc", "apparent diffusion"}) &&
                            (is_derived || how.highest_b_value == 0 || how.volumes == 1) && !name.has({"trace"});
  if (!is_reformatted && (type.has({" adc "}) || (is_named_adc && !type.has({"trace"})))) return {"adc"};
  // For these the scanner often keeps nothing else.
  const bool stands_for_original = !is_reformatted && type.has({" primary "}) &&
                                   type.has({"trace", " isotropic ", " uni ", " swi ", " water ", " w "});
  if ((is_derived && !stands_for_original) || type.has({" sub ", "subtraction", " fa ", " calc"}) ||
      name.has({" sub ", "subtra"}))
    return unplaced("it is a derived picture");
  if (type.has({" p ", " phase ", " real ", " imaginary ", " r ", " i "}) && !type.has({" in phase "}))
    return unplaced("it is no magnitude image");
  if (type.has({" fat ", " f ", " opp ", " op "})) return unplaced("it is a fat or opposed-phase image");
  const Wording purpose(
      fmt::format("{} {} {} {}", stack.description, stack.image_type, how.sequence, how.stated_contrast));
  if (purpose.has({"angio", " tof", " mra ", " mrv ", "perfusion", "asl ", " bold", "fmri", "map ", "mapit", "mapping",
                   " inv1 ", " inv2 ", "fieldmap", " fm2d", " cine", "flow encoded"}))
    return unplaced("it is for vessels, motion, perfusion, function or a map");

  ContrastCall call = by_physics(stack, name);
  if (call.contrast == "t1" && is_after_agent(how, name)) call.contrast = "t1c";
  const bool may_keep_fat = call.contrast.starts_with('t') || call.contrast == "pd" || call.contrast == "flair";
  if (may_keep_fat && (how.suppresses_fat || type.has({" water ", " w "}) ||
                       name.has({" fs ", "fatsat", "fat sat", "spair", " spir "})))
    call.contrast += "_fs";
  return call;
}

}  // namespace mri::scans
