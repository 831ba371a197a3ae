"""The link prefixes that a dump's <siteinfo> does not list, in lower case."""

# The codes of Wikipedia's language editions. A link with any other prefix, such as doi:, is shown inline.
LANGUAGE_CODES = frozenset(
    """
    aa ab ace ady af ak als alt am ami an ang ann anp ar arc ary arz as ast atj av avk awa ay az azb ba
    ban bar bat-smg bbc bcl bdr be be-tarask be-x-old bew bg bh bi bjn blk bm bn bo bpy br bs btm bug
    bxr ca cbk-zam cdo ce ceb ch cho chr chy ckb co cr crh cs csb cu cv cy da dag de dga din diq dsb dtp
    dty dv dz ee el eml en eo es et eu ext fa fat ff fi fiu-vro fj fo fon fr frp frr fur fy ga gag gan
    gcr gd gl glk gn gom gor got gpe gsw gu guc gur guw gv ha hak haw he hi hif ho hr hsb ht hu hy hyw
    hz ia iba id ie ig igl ii ik ilo inh io is it iu ja jam jbo jv ka kaa kab kbd kbp kcg kg kge ki kj
    kk kl km kn knc ko koi kr krc ks ksh ku kus kv kw ky la lad lb lbe lez lfn lg li lij lld lmo ln lo
    lrc lt ltg lv lzh mad mai map-bms mdf mg mh mhr mi min mk ml mn mni mnw mo mos mr mrj ms mt mus mwl
    my myv mzn na nah nan nap nb nds nds-nl ne new ng nia nl nn no nov nqo nr nrm nso nup nv ny oc olo
    om or os pa pag pam pap pcd pcm pdc pfl pi pih pl pms pnb pnt ps pt pwn qu rm rmy rn ro roa-rup
    roa-tara rsk ru rue rup rw sa sah sat sc scn sco sd se sg sgs sh shi shn shy si simple sk skr sl sm
    smn sn so sq sr srn ss st stq su sv sw syl szl szy ta tay tcy tdd te tet tg th ti tig tk tl tly tn
    to tpi tr trv ts tt tum tw ty tyv udm ug uk ur uz ve vec vep vi vls vo vro wa war wo wuu xal xh xmf
    yi yo yue za zea zgh zh zh-classical zh-cn zh-min-nan zh-tw zh-yue zu
    """.split()
)
# Names that wikis accept for the category namespace, besides their own.
CATEGORY_ALIASES = frozenset(
    """
    categoria categorie category categoría categuria catégorie kadegorie kategori kategoria kategorie
    kategorija kategoriya kategoriye kategoría katejori kattegerie kattejori katēggoría kaurian
    saachjrop saachjropp sachjrop törkem ébéonọr к кадегар категория категорија категорія санат тоба
    төркөм янз קאטעגאריע رده سانات श्रेणी শ্রেণী ବିଭାଗ വ വി വിഭാഗം വർഗ്ഗം ចំណាត់ក្រុម ចំណាត់ថ្នាក់ក្រុម
    ចំនាត់ថ្នាក់ក្រុម カテゴリ 分类 分類 类 類 분류
    """.split()
)
# Category aliases in Cornish, Irish and Kazakh that can also start a title, with a space after the colon.
AMBIGUOUS_CATEGORY_ALIASES = frozenset(["class", "rang", "sanat"])
